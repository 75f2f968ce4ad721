// JupyterLab loads this file as a module-federation container, an object with `init` and `get`.
// There is no build step, so file names hold no hash. This folder must therefore not be named
// `static`: Jupyter tells browsers to keep those files for a year, and to revalidate all others.
(() => {
  const NAME = "cosmos-notebook";
  let scope;
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB[NAME] = {
    init(given) {
      scope = given;
    },
    async get() {
      const { activate } = await import("./plugin.js");
      const [provider] = Object.values(scope["@jupyterlab/notebook"]);
      const { INotebookTracker } = (await provider.get())();
      const plugin = { id: `${NAME}:document`, autoStart: true, requires: [INotebookTracker], activate };
      return () => ({ __esModule: true, default: plugin });
    },
  };
})();
