// What JupyterLab's own packages export. `entry.js` fills this in before any other module loads.

export const jupyter = {};
