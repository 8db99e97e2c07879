// Makes elements. A string among the children is always text.

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (label, onclick) => make("button", { type: "button", className: "cell-button", onclick }, label);

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
