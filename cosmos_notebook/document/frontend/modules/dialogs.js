// The keyboard and the focus around our dialogs and buttons, which come and go under the user.

const DIALOG = ".auggie-dialog";
const PASSING = `${DIALOG}, .auggie-controls, .auggie-offers, .auggie-stale-note`;
const KEYSTROKE_MS = 50;

export class Dialogs {
  visit = null;
  // At once, or the old cell could take the place of one that is chosen a moment later.
  removals = new MutationObserver(() => this.visit?.part.isConnected || this.leave());

  constructor(tracker) {
    this.tracker = tracker;
    // Before the notebook makes the dialog's cell the active one.
    document.addEventListener("pointerdown", ({ target }) => this.enter(target), true);
    document.addEventListener("focusin", ({ target }) => this.enter(target), true);
    document.addEventListener("keydown", (event) => this.key(event), true);
    document.addEventListener("click", ({ target }) => target.matches?.(`${DIALOG} button`) && this.take(target));
  }

  // On the dialog itself, so that no stray Enter can say yes.
  async focus() {
    const notice = document.querySelector(".auggie-waiting");
    notice?.click();
    await new Promise((resolve) => setTimeout(resolve, notice ? 300 : 0));
    const dialog = [...document.querySelectorAll(DIALOG)].findLast((each) => each.offsetParent);
    dialog?.setAttribute("tabindex", "-1");
    dialog?.focus();
  }

  // A click may have been lost with the connection.
  revive() {
    for (const dialog of document.querySelectorAll(".auggie-taken")) {
      dialog.classList.remove("auggie-taken");
      for (const each of dialog.querySelectorAll("button")) each.inert = false;
    }
  }

  key({ key, target }) {
    const dialog = target.closest?.(DIALOG);
    if (key !== "Enter" || !dialog) return;
    if (target.matches("select")) dialog.querySelector("button.mod-primary")?.click();
    else if (target.matches("input[type=text]")) this.take(target);
  }

  take(control) {
    const { visit } = this;
    showTaken(control);
    // Not at once: the control must get the rest of the keystroke.
    setTimeout(() => this.visit === visit && this.leave(), KEYSTROKE_MS);
  }

  enter(target) {
    const part = target.closest?.(PASSING);
    if (!part) return;
    // On the control itself, because the notebook's shortcuts match whatever has the focus.
    target.dataset.lmSuppressShortcuts = "true";
    if (this.visit?.part === part) return;
    const view = this.tracker.currentWidget;
    const input = part.closest(".auggie-talk")?.querySelector(".auggie-input");
    this.visit = { part, view, input, cell: view?.content.activeCell };
    this.removals.observe(document.body, { childList: true, subtree: true });
  }

  leave() {
    if (!this.visit) return;
    const { part, view, input, cell } = this.visit;
    this.visit = null;
    this.removals.disconnect();
    const hasMovedOn = document.activeElement !== document.body && !part.contains(document.activeElement);
    if (hasMovedOn) return;
    if (input) input.focus();
    else if (view && !view.isDisposed) giveBack(view.content, cell);
  }
}

// So that Shift+Enter goes on from where it was.
function giveBack(notebook, cell) {
  if (notebook.widgets.includes(cell)) notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  notebook.mode = "command";
  notebook.node.focus({ preventScroll: true });
  notebook.activeCell?.node.focus({ preventScroll: true });
}

// The kernel hears nothing while another cell runs, and only the first answer counts.
function showTaken(control) {
  const dialog = control.closest(DIALOG);
  dialog.classList.add("auggie-taken");
  for (const each of dialog.querySelectorAll("button")) {
    each.classList.toggle("auggie-chosen", each === control);
    each.inert = true;
  }
}
