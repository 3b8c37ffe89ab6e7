// The API's terms in plain words. A term from a newer server is shown as it comes.

export const MODES = {
  cpu: "CPU time",
  wall: "wall time",
  gil: "GIL time",
  tasks: "task time",
};
