// A prompt is prose, so its cell is not coloured as Python.

export function isPrompt(source) {
  return /^\s*%%auggie\b/.test(source);
}

// A turn of the panel stands where a cell would, under an id that no cell can have.
export const PANEL = "panel ";

export function isInPanel(cell) {
  return Boolean(cell?.startsWith(PANEL));
}

export function keepPromptsPlain(notebook) {
  const watched = new WeakSet();
  const watch = () => {
    for (const cell of notebook.model?.cells ?? []) {
      if (cell.type !== "code" || watched.has(cell)) continue;
      watched.add(cell);
      const colour = () => {
        if (isPrompt(cell.sharedModel.getSource())) cell.mimeType = "text/plain";
        else if (cell.mimeType === "text/plain") cell.mimeType = notebook.codeMimetype ?? "text/x-ipython";
      };
      cell.sharedModel.changed.connect((_, change) => change.sourceChange && colour());
      cell.mimeTypeChanged.connect(() => queueMicrotask(colour));
      colour();
    }
  };
  notebook.model.cells.changed.connect(watch);
  watch();
}
