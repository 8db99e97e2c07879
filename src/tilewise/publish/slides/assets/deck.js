// Starts a deck. When its fonts, maths and figures are all in place, <html> gets `data-ready`.

// deck.css lays the slides out for paper. reveal.js's own way, which this word turns on, would fight it.
if (location.search.includes("print-pdf")) history.replaceState(null, "", location.pathname + location.hash);

const typeset = new Promise((resolve) => {
  window.MathJax = {
    options: { enableMenu: false },
    startup: { elements: [".maths"], pageReady: () => MathJax.startup.defaultPageReady().then(resolve) },
  };
});

async function adopt(figure) {
  if (!("ready" in figure.dataset)) {
    await new Promise((resolve) => new MutationObserver(resolve).observe(figure, { attributeFilter: ["data-ready"] }));
  }
  figure.shadowRoot.append(document.getElementById("figure-style").content.cloneNode(true));
  const enlarge = () => enlargeLabels(figure.stage.firstChild);
  figure.addEventListener("draw", enlarge);
  new ResizeObserver(enlarge).observe(figure.stage);
  // A figure keeps the keys while it has the focus. After a click, they should turn the slides again.
  figure.addEventListener("click", (event) => event.detail && figure.shadowRoot.activeElement?.blur());
  // A presenter's remote sends these, wherever the focus is.
  figure.addEventListener("keydown", (event) => {
    const turn = { PageDown: Reveal.next, PageUp: Reveal.prev }[event.key];
    if (!turn) return;
    event.preventDefault();
    event.stopPropagation();
    figure.shadowRoot.activeElement?.blur();
    turn();
  }, { capture: true });
}

// Hidden slides are laid out, so Tab would enter them, and a figure there would take the arrow keys.
function keepFocusOnSlide() {
  const current = Reveal.getCurrentSlide();
  for (const part of document.querySelectorAll(".slides > section > *")) part.inert = part.parentNode !== current;
  if (document.activeElement.closest("[inert]")) document.activeElement.blur();
}

const figures = [...document.querySelectorAll(".tw-figure")];

Promise.all([
  Reveal.initialize({
    width: 1280,
    height: 720,
    margin: 0,
    maxScale: 4,
    center: false,
    hash: true,
    transition: "none",
    backgroundTransition: "none",
    controlsTutorial: false,
    scrollActivationWidth: null,
    // MathJax measures the type around a formula, which it cannot do on a slide that is not laid out.
    viewDistance: 1000,
    mobileViewDistance: 1000,
    plugins: [RevealNotes],
  }),
  typeset,
  ...[...document.fonts].map((font) => font.load()),
  ...figures.map(adopt),
]).then(() => {
  figures.forEach((figure) => enlargeLabels(figure.stage.firstChild));
  keepFocusOnSlide();
  Reveal.on("slidechanged", keepFocusOnSlide);
  // What is inert is also left out of a PDF's text for screen readers.
  addEventListener("beforeprint", () => document.querySelectorAll("[inert]").forEach((part) => (part.inert = false)));
  addEventListener("afterprint", keepFocusOnSlide);
  shareFigures(figures);
  document.documentElement.dataset.ready = "";
});
