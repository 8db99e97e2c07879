// The parts of CodeMirror that the page uses. The build bundles them into one module.
export * from "@codemirror/commands";
export * from "@codemirror/lang-python";
export * from "@codemirror/language";
export * from "@codemirror/state";
export * from "@codemirror/view";
export { classHighlighter, highlightCode, tagHighlighter, tags } from "@lezer/highlight";
