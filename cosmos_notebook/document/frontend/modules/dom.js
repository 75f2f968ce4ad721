// Makes elements. Text always goes in as text.

export function element(tag, className, properties = {}) {
  return Object.assign(document.createElement(tag), { className }, properties);
}

export function button(label, action, className = "") {
  const made = element("button", `auggie-button ${className}`.trim(), { textContent: label, onclick: action });
  made.dataset.lmSuppressShortcuts = "true";
  return made;
}

export function until(isSo, every = 50) {
  return new Promise((resolve) => {
    const look = () => (isSo() ? resolve() : setTimeout(look, every));
    look();
  });
}
