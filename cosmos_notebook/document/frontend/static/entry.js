// Serves the open notebook to the kernel, which makes every decision. There is no build step:
// JupyterLab loads this file as a module-federation container, an object with `init` and `get`.
(() => {
  const NAME = "cosmos-notebook";
  const PROMPT = /^\s*%%auggie\b/;
  const MAX_TEXT = 20_000;
  const MAX_PICTURES = 6_000_000;
  const STYLE = `
    .auggie-offers { display: flex; gap: 6px; margin: 2px 0 4px calc(var(--jp-cell-prompt-width) + 16px); }
    .auggie-button { cursor: pointer; padding: 2px 10px; border-radius: 4px; font: 12px var(--jp-ui-font-family);
      color: var(--jp-ui-font-color1); background: none; border: 1px solid var(--jp-border-color1); }
    .auggie-button:hover { color: var(--jp-ui-font-color0); border-color: var(--jp-brand-color1); }
    .auggie-button.auggie-waiting { position: fixed; right: 28px; bottom: 44px; z-index: 1000; padding: 8px 14px;
      color: #fff; background: #1565c0; box-shadow: var(--jp-elevation-z4); }`;

  const cut = (text) =>
    text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT / 2)}\n… cut …\n${text.slice(-MAX_TEXT / 2)}` : text;
  const joined = (text) => (Array.isArray(text) ? text.join("") : String(text ?? ""));

  function button(label, action, ...classes) {
    const made = Object.assign(document.createElement("button"), { textContent: label, onclick: action });
    made.classList.add("auggie-button", ...classes);
    made.dataset.lmSuppressShortcuts = "true";
    return made;
  }

  // As Python's zlib gives it, leaving out white space.
  function adler32(text) {
    let [low, high] = [1, 0];
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code > 32) high += low += code;
      if (at % 2048 === 0) [low, high] = [low % 65521, high % 65521];
    }
    return (high % 65521) * 65536 + (low % 65521);
  }

  // Only what a model can use, because outputs can hold many megabytes.
  function brief(output, room) {
    if (output.output_type === "stream") return { ...output, text: cut(joined(output.text)) };
    if (!output.data) return output;
    const data = {};
    let checksum;
    for (const [mime, value] of Object.entries(output.data)) {
      if (/^image\/(png|jpeg)$/.test(mime)) {
        const picture = joined(value);
        room.left -= picture.length;
        data[mime] = room.pictures-- > 0 && room.left > 0 ? picture : "";
        checksum ??= adler32(picture);
      } else if (/^text\/|svg/.test(mime)) data[mime] = cut(joined(value));
      else if (/plotly|vega/.test(mime)) data[mime] = JSON.parse(JSON.stringify(value, withoutData));
    }
    return { ...output, data, checksum };
  }

  const withoutData = (key, value) =>
    ["datasets", "values", "bdata", "template"].includes(key) || value?.length > 200 ? undefined : value;

  // One open notebook in one browser tab. The kernel addresses it by `id`, so each edit is made once.
  class Page {
    id = Math.random().toString(36).slice(2);
    edits = 0;
    offers = new Map();
    waits = new Map();
    restored = new Set();

    constructor(app, panel) {
      Object.assign(this, { app, panel, notebook: panel.content, session: panel.sessionContext });
      this.session.kernelChanged.connect(() => this.attach());
      this.session.iopubMessage.connect((_, message) => this.hear(message));
      this.session.statusChanged.connect((_, status) => /restarting|dead/.test(status) && this.forget());
      this.session.connectionStatusChanged.connect((_, status) => status === "connected" && this.greet());
      const leave = () => this.tell({ op: "bye" });
      window.addEventListener("pagehide", leave);
      panel.disposed.connect(() => {
        leave();
        this.forget();
        window.removeEventListener("pagehide", leave);
      });
      panel.node.addEventListener("click", (event) => this.click(event), true);
      this.attach();
    }

    get shared() {
      return this.notebook.model.sharedModel;
    }

    get stamp() {
      return { page: this.id, notebook: this.session.session?.id, edits: this.edits };
    }

    attach() {
      this.forget();
      const kernel = this.session.session?.kernel;
      this.kernel = kernel;
      if (!kernel) return;
      const execute = kernel.requestExecute.bind(kernel);
      let queued = 0;
      kernel.requestExecute = (content, dispose, metadata) => {
        this.offers.get(metadata?.cellId)?.remove();
        // A large notebook is busy drawing once a cell runs, and would be slow to answer.
        const startsNow = !queued && kernel.status === "idle" && PROMPT.test(content.code);
        const auggie = { ...this.stamp, look: startsNow ? this.look() : null };
        const future = execute(content, dispose, { ...metadata, auggie });
        const ended = () => queued--;
        queued++;
        future.done.then(ended, ended);
        return future;
      };
      this.greet();
    }

    async greet() {
      await this.panel.context.ready;
      const reply = await this.kernel?.requestCommInfo({ target_name: NAME }).catch(() => null);
      if (!reply?.content.comms?.[NAME]) return;
      this.known = true;
      this.tell({ op: "hello", saved: Date.parse(this.panel.context.contentsModel?.last_modified) / 1000 || 0 });
    }

    forget() {
      this.known = false;
      for (const bar of this.offers.values()) bar.remove();
      for (const cell of this.waits.keys()) this.waiting({ cell });
    }

    tell(data) {
      const { kernel } = this;
      if (!this.known || !kernel || kernel.isDisposed) return;
      const header = { msg_id: `${this.id}-${Math.random()}`, msg_type: "comm_msg", version: "5.3" };
      Object.assign(header, { date: new Date().toISOString(), session: kernel.clientId, username: kernel.username });
      const content = { comm_id: NAME, data: { ...data, ...this.stamp } };
      kernel.sendShellMessage({ channel: "shell", header, parent_header: {}, metadata: {}, content, buffers: [] });
    }

    hear({ content: { comm_id, data } }) {
      if (comm_id !== NAME || data.page !== this.id || this.panel.isDisposed) return;
      this.known = true;
      let reply;
      try {
        reply = { result: this[data.op](data) ?? null };
      } catch (error) {
        reply = { error: error.message };
      }
      if (data.request) this.tell({ op: "reply", request: data.request, ...reply });
    }

    click(event) {
      const link = event.target.closest?.('.auggie a[href^="#cell-id="]');
      if (link) {
        event.preventDefault();
        event.stopPropagation();
        this.reveal(decodeURIComponent(link.getAttribute("href").slice("#cell-id=".length)));
      }
      // The kernel hears no click while it runs the agent's Python.
      if (event.target.closest?.(".auggie-interrupts")) this.kernel?.interrupt();
    }

    widget(id) {
      return this.notebook.widgets.find((cell) => cell.model.id === id);
    }

    // The cell, provided that it still has the source that the kernel takes it to have.
    checked({ cell, expected }) {
      const found = this.widget(cell);
      if (!found) throw new Error("gone");
      if (expected !== undefined && found.model.sharedModel.getSource() !== expected) throw new Error("changed");
      return found;
    }

    // As one step of the notebook's own undo.
    undoable(model, change) {
      model.undoManager?.stopCapturing();
      model.transact(change);
      model.undoManager?.stopCapturing();
      this.edits += 1;
    }

    flash(id) {
      const frames = [{ backgroundColor: "rgba(53,132,228,0.35)" }, { backgroundColor: "transparent" }];
      this.widget(id)?.node.animate(frames, { duration: 2500, id: "auggie-changed" });
    }

    async reveal(id, selector) {
      const cell = this.widget(id);
      if (!cell) return;
      this.app.shell.activateById(this.panel.id);
      await this.notebook.scrollToCell(cell, "center");
      if (selector) cell.node.querySelector(selector)?.scrollIntoView({ block: "center" });
      else this.flash(id);
    }

    // The methods from here on are what the kernel can ask for.

    look() {
      const cells = this.shared.cells.map((cell) => ({
        id: cell.id,
        kind: cell.cell_type,
        source: cell.getSource(),
        count: cell.execution_count ?? null,
        origin: cell.getMetadata("auggie") ?? null,
        failed: this.failed(cell),
        editable: cell.getMetadata("editable") !== false,
        deletable: cell.getMetadata("deletable") !== false,
      }));
      return { path: this.panel.context.path, cells };
    }

    failed({ youtputs }) {
      const last = youtputs?.length ? youtputs.get(youtputs.length - 1) : undefined;
      return (last?.output_type ?? last?.get?.("output_type")) === "error";
    }

    // The last `pictures` come whole, and the others as checksums.
    outputs({ cells, pictures }) {
      const room = { left: MAX_PICTURES, pictures };
      const of = (id) => (this.widget(id)?.model.outputs?.toJSON() ?? []).slice(-200);
      const fromTheEnd = (list, change) => list.toReversed().map(change).reverse();
      return fromTheEnd(cells, (id) => fromTheEnd(of(id), (output) => brief(output, room)));
    }

    check(request) {
      this.checked(request);
    }

    edit(request) {
      const model = this.checked(request).model.sharedModel;
      if (model.getMetadata("editable") === false) throw new Error("locked");
      this.undoable(model, () => model.setSource(request.source));
      this.flash(request.cell);
    }

    remove(request) {
      const at = this.notebook.widgets.indexOf(this.checked(request));
      const was = this.shared.getCell(at).toJSON();
      if (was.metadata.editable === false || was.metadata.deletable === false) throw new Error("locked");
      this.undoable(this.shared, () => this.shared.deleteCell(at));
      return was;
    }

    insert({ after, content }) {
      const { widgets } = this.notebook;
      const at = after === null ? 0 : widgets.indexOf(this.widget(after)) + 1 || widgets.length;
      this.undoable(this.shared, () => this.shared.insertCell(at, content));
      const added = widgets[at];
      if (added.model.type === "markdown") added.rendered = true;
      this.flash(added.model.id);
      return added.model.id;
    }

    // Returns what takes it back, unless the cell has run again by then.
    place({ cell, outputs, count, trusted = true, over }) {
      const { model } = this.checked({ cell });
      if (over !== undefined && model.executionCount !== over) throw new Error("changed");
      const was = { outputs: model.outputs.toJSON(), count: model.executionCount, trusted: model.trusted };
      model.outputs.clear();
      model.trusted = trusted;
      model.outputs.fromJSON(outputs);
      model.executionCount = count;
      model.isDirty = false;
      this.offers.get(cell)?.remove();
      this.flash(cell);
      return { ...was, cell, over: count };
    }

    // A turn's output, in a page that has not seen its cell begin to run.
    restore({ cell, source, after, outputs }) {
      const twin = this.notebook.widgets.findLast((each) => each.model.sharedModel.getSource() === source);
      const content = { id: cell, cell_type: "code", source };
      const found = this.widget(cell) ?? twin;
      if (!found && this.restored.has(cell)) return; // The user has deleted it.
      const { model } = found ?? this.widget(this.insert({ after, content }));
      if (!this.restored.has(cell) && model.sharedModel.getSource() !== source) model.sharedModel.setSource(source);
      this.restored.add(cell);
      const others = model.trusted ? model.outputs.toJSON().filter((each) => each.output_type === "stream") : [];
      model.outputs.clear();
      model.trusted = true;
      model.outputs.fromJSON([...others, ...outputs]);
    }

    run({ cell }) {
      this.notebook.deselectAll();
      this.notebook.activeCellIndex = this.notebook.widgets.indexOf(this.checked({ cell }));
      this.app.shell.activateById(this.panel.id);
      this.app.commands.execute("notebook:run-cell");
    }

    offer({ cell, labels }) {
      this.offers.get(cell)?.remove();
      const bar = Object.assign(document.createElement("div"), { className: "auggie-offers" });
      bar.append(...labels.map((label) => button(label, () => this.tell({ op: "act", cell, label }))));
      this.offers.set(cell, bar);
      if (labels.length) this.widget(cell)?.node.append(bar);
    }

    waiting({ cell, title }) {
      this.waits.get(cell)?.();
      this.waits.delete(cell);
      if (!title) return;
      const call = button(title, () => this.reveal(cell, ".auggie-dialog"), "auggie-waiting");
      call.setAttribute("aria-live", "polite");
      const watch = setInterval(() => {
        const box = this.widget(cell)?.node.querySelector(".auggie-dialog")?.getBoundingClientRect();
        const view = this.notebook.node.getBoundingClientRect();
        if (box?.height && box.bottom > view.top && box.top < view.bottom - 20) call.remove();
        else if (!call.isConnected) document.body.append(call);
      }, 700);
      this.waits.set(cell, () => {
        clearInterval(watch);
        call.remove();
      });
    }
  }

  function keepPromptsPlain(notebook) {
    const watched = new WeakSet();
    const watch = () => {
      for (const cell of notebook.model?.cells ?? []) {
        if (cell.type !== "code" || watched.has(cell)) continue;
        watched.add(cell);
        const colour = () => {
          if (PROMPT.test(cell.sharedModel.getSource())) cell.mimeType = "text/plain";
          else if (cell.mimeType === "text/plain") cell.mimeType = notebook.codeMimetype;
        };
        cell.sharedModel.changed.connect((_, change) => change.sourceChange && colour());
        cell.mimeTypeChanged.connect(() => queueMicrotask(colour));
        colour();
      }
    };
    notebook.model.cells.changed.connect(watch);
    watch();
  }

  function keepKeysInDialogs() {
    document.addEventListener("focusin", ({ target }) => {
      // On the control itself, because the notebook's shortcuts match whatever has the focus.
      if (target.closest?.(".auggie-dialog")) target.dataset.lmSuppressShortcuts = "true";
    });
    document.addEventListener("keydown", ({ key, target }) => {
      if (key !== "Enter" || !target.matches?.(".auggie-dialog select")) return;
      target.closest(".auggie-dialog").querySelector("button.mod-primary")?.click();
    });
  }

  function activate(app, tracker) {
    document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
    keepKeysInDialogs();
    const served = new WeakSet();
    const serve = (panel) => {
      if (served.has(panel.context)) return; // A second view of one notebook.
      served.add(panel.context);
      new Page(app, panel);
      keepPromptsPlain(panel.content);
    };
    tracker.forEach(serve);
    tracker.widgetAdded.connect((_, panel) => serve(panel));
  }

  let scope;
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB[NAME] = {
    init(given) {
      scope = given;
    },
    async get() {
      const [provider] = Object.values(scope["@jupyterlab/notebook"]);
      const { INotebookTracker } = (await provider.get())();
      const plugin = { id: `${NAME}:document`, autoStart: true, requires: [INotebookTracker], activate };
      return () => ({ __esModule: true, default: plugin });
    },
  };
})();
