// Every key of the page. The help sheet is made from the same table.

/** @import { Actions } from "./actions.js" */
/** @import { FlameView } from "./views/flame.js" */
/** @import { LanesView } from "./views/lanes.js" */
/** @import { TasksView } from "./views/tasks.js" */
/** @import { ThreadsView } from "./views/threads.js" */

/**
 * @typedef {object} Scope
 * @property {string} title
 * @property {string | null} id of the element that must have the focus; null for the whole page
 * @property {[help: string, keys: Record<string, () => void>][]} bindings
 */

/** @param {string} id */
function focus(id) {
  const element = document.getElementById(id);
  element?.focus();
  if (element instanceof HTMLInputElement) element.select();
}

/** @param {{move: (step: number) => void}} list */
function listKeys(list) {
  return {
    ArrowUp: () => list.move(-1),
    ArrowDown: () => list.move(1),
    Home: () => list.move(-Infinity),
    End: () => list.move(Infinity),
  };
}

/**
 * @param {Actions} actions @param {FlameView} flame
 * @param {ThreadsView} threads @param {TasksView} tasks @param {LanesView} lanes
 */
export function keyScopes(actions, flame, threads, tasks, lanes) {
  /** @param {"threads" | "tasks"} pane */
  function goTo(pane) {
    actions.showPane(pane);
    focus(pane);
    requestAnimationFrame(() => focus(pane)); // a hidden list takes no focus until it is drawn
  }

  function goToLanes() {
    actions.showLanes();
    requestAnimationFrame(() => focus("lane-list"));
  }

  /** @type {Scope[]} */
  const scopes = [
    {
      title: "Anywhere",
      id: null,
      bindings: [
        [
          "CPU, wall, GIL or task time",
          {
            1: () => actions.setQuery({ mode: "cpu" }),
            2: () => actions.setQuery({ mode: "wall" }),
            3: () => actions.setQuery({ mode: "gil" }),
            4: () => actions.setQuery({ mode: "tasks" }),
          },
        ],
        ["By function or by line", { l: actions.toggleLines }],
        ["Nest tasks, or hide parked ones", { n: actions.toggleNest, p: actions.toggleParked }],
        ["Freeze, or go live", { f: actions.toggleFreeze }],
        ["Start or stop sampling", { S: actions.toggleSampling }],
        ["Native frames on or off", { N: actions.toggleNative }],
        ["Dump every thread, with native frames", { d: actions.dump }],
        ["Go to the lanes; open or close them", { w: goToLanes, L: actions.toggleLanes }],
        ["Search", { "/": () => focus("search") }],
        [
          "Go to the graph, threads, tasks or findings",
          {
            g: () => focus("graph"),
            t: () => goTo("threads"),
            a: () => goTo("tasks"),
            "!": () => document.querySelector("summary")?.focus(),
          },
        ],
        ["Clear the search, zoom, state, thread, then dump", { Escape: actions.back }],
        ["This sheet", { "?": () => document.getElementById("help")?.togglePopover() }],
      ],
    },
    {
      title: "In the graph",
      id: "graph",
      bindings: [
        [
          "Caller, or heaviest callee",
          { ArrowUp: () => flame.moveUp(), ArrowDown: () => flame.moveDown() },
        ],
        [
          "Along the row",
          { ArrowLeft: () => flame.moveAlong(-1), ArrowRight: () => flame.moveAlong(1) },
        ],
        ["Zoom in, or out", { Enter: () => flame.zoomToCursor(), Backspace: actions.zoomOut }],
      ],
    },
    {
      title: "In the search",
      id: "search",
      bindings: [
        ["Go to the heaviest match", { Enter: () => flame.moveToMatch() }],
        ["Clear it", { Escape: () => (actions.search(""), focus("graph")) }],
      ],
    },
    {
      title: "In the threads",
      id: "threads",
      bindings: [
        ["Show another thread's stack", listKeys(threads)],
        ["Filter the graph by the thread", { Enter: () => threads.choose() }],
      ],
    },
    {
      title: "In the lanes",
      id: "lane-list",
      bindings: [
        ["Go to another lane", listKeys(lanes)],
        ["Filter the graph by its thread", { Enter: () => lanes.choose() }],
      ],
    },
    {
      title: "In the tasks",
      id: "tasks",
      bindings: [
        ["Show another await chain", listKeys(tasks)],
        [
          "Close or open, or turn the page",
          { ArrowLeft: () => tasks.turn(-1), ArrowRight: () => tasks.turn(1) },
        ],
        [
          "Who awaits whom, or back",
          { Enter: () => tasks.choose(), Backspace: () => tasks.back() },
        ],
        ["Search the tasks", { "/": () => focus("task-search") }],
      ],
    },
    {
      title: "In the task search",
      id: "task-search",
      bindings: [
        [
          "Go to the results, or clear it",
          { Enter: () => focus("tasks"), Escape: () => tasks.back() },
        ],
      ],
    },
  ];
  return scopes;
}

/** @param {Scope[]} scopes */
export function listenForKeys(scopes) {
  /** @param {string | null} id @param {string} key */
  function find(id, key) {
    const bindings = scopes.find((scope) => scope.id === id)?.bindings ?? [];
    return bindings.find(([, keys]) => Object.hasOwn(keys, key))?.[1][key];
  }

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (key === "Escape" && document.querySelector(":popover-open")) return; // that closes it
    if (!(target instanceof Element)) return;
    const isTyping = target.matches("input[type=search], input[type=password], select");
    const run = find(target.id, key) ?? (isTyping ? undefined : find(null, key));
    if (!run) return;
    event.preventDefault();
    run();
  });
}
