// Keys pressed in one of our dialogs go to it, and not to the notebook's shortcuts.

export function keepKeysInDialogs() {
  document.addEventListener("focusin", ({ target }) => {
    // On the control itself, because the notebook's shortcuts match whatever has the focus.
    if (target.closest?.(".auggie-dialog")) target.dataset.lmSuppressShortcuts = "true";
  });
  document.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Enter" || !target.matches?.(".auggie-dialog select")) return;
    target.closest(".auggie-dialog").querySelector("button.mod-primary")?.click();
  });
}
