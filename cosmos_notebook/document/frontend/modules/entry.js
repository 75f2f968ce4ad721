// JupyterLab loads this file as a module-federation container, an object with `init` and `get`.
// There is no build step, so file names hold no hash. This folder must therefore not be named
// `static`: Jupyter tells browsers to keep those files for a year, and to revalidate all others.
(() => {
  const NAME = "cosmos-notebook";
  const SHARED = [
    "@jupyterlab/apputils",
    "@jupyterlab/docmanager",
    "@jupyterlab/notebook",
    "@jupyterlab/outputarea",
    "@jupyterlab/ui-components",
    "@lumino/widgets",
  ];
  let scope;
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB[NAME] = {
    init(given) {
      scope = given;
    },
    async get() {
      const { jupyter } = await import("./jupyter.js");
      const load = async (name) => (await Object.values(scope[name])[0].get())();
      Object.assign(jupyter, ...(await Promise.all(SHARED.map(load))));
      const { plugin } = await import("./plugin.js");
      return () => ({ __esModule: true, default: plugin });
    },
  };
})();
