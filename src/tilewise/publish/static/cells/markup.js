// Turns the HTML of Tilewise's figures, tables and verdicts into elements. The reader's code, or a stranger's
// from a link, can send anything from the worker. So nothing is kept that runs, loads, links or has a style.

import DOMPurify from "../run/purify.js";
import "./player.js";

const RULES = {
  ALLOWED_TAGS: "div p span pre code em strong br h2 h3 ul li details summary table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["class", "scope", "aria-hidden", "data-status", "data-figure", "data-frames"],
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  ADD_URI_SAFE_ATTR: ["data-frames"],
  CUSTOM_ELEMENT_HANDLING: { tagNameCheck: /^tilewise-[0-9a-f]+$/ },
  RETURN_DOM_FRAGMENT: true,
};
/** The theme's own classes could lay an element over the page. */
const OWN_CLASS = /^(tw-[a-z-]+|dataframe|note|wide)$/;

export function elementsOf(html) {
  const fragment = DOMPurify.sanitize(String(html), RULES);
  for (const element of fragment.querySelectorAll("[class]")) {
    element.className = [...element.classList].filter((name) => OWN_CLASS.test(name)).join(" ");
  }
  // These can scroll sideways, so the keyboard must reach them.
  for (const element of fragment.querySelectorAll("div:has(> table), .tw-experiment-code pre")) element.tabIndex = 0;
  return fragment;
}
