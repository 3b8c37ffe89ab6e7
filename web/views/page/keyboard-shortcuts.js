// Every key of the page. The help is made from the same table.

import { listedModes } from "../../state/store.js";
import { stepInStack } from "../../widgets/stack-list.js";
import { filterByTypedLabel } from "../sidebar/operation-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Frame } from "../../model/frame.js" */
/** @import { FrameWeights } from "../../state/function-and-line-weights.js" */
/** @import { Pane, Store } from "../../state/store.js" */
/** @import { FlameView } from "../graph/flame-graph.js" */
/** @import { SourceView } from "../sidebar/source-code.js" */
/** @import { TasksView } from "../sidebar/task-list.js" */

/**
 * @typedef {{move: (step: number) => void, choose: () => void}} KeyedList
 * @typedef {{flame: FlameView, functions: KeyedList & {current?: FrameWeights}, source: SourceView, tasks: TasksView} &
 *   Record<"lanes" | "operations" | "threads" | "workers", KeyedList>} Views
 */

/**
 * @typedef {object} KeyScope
 * @property {string} title
 * @property {string | null} within selects the elements that must have the focus; null for any
 * @property {[help: string, keys: Record<string, () => unknown>][]} bindings
 */

const PAGE_ROWS = 10;

/** What is hidden takes no focus until it is drawn. @param {string} selector */
function focus(selector) {
  const take = () => {
    const element = document.querySelector(selector);
    if (!(element instanceof HTMLElement)) return false;
    element.focus();
    if (element instanceof HTMLInputElement) element.select();
    return document.activeElement === element;
  };
  if (!take()) requestAnimationFrame(take);
}

/** @param {string} id */
function click(id) {
  const button = document.getElementById(id);
  if (!button?.hidden) button?.click();
}

/** @param {Store} store @param {Actions} actions @param {Views} views @returns {KeyScope[]} */
export function keyScopes(store, actions, views) {
  const { flame, functions, lanes, operations, source, tasks, threads, workers } = views;
  const lists = { functions, operations, source, tasks, threads, workers, "lane-list": lanes };
  const list = () => lists[/** @type {keyof typeof lists} */ (document.activeElement?.id)];
  const move = (/** @type {number} */ step) => () => list().move(step);
  const goToStage = () => focus(store.state.shape === "table" ? "#functions" : "#graph");

  /** @param {Pane} pane */
  function goTo(pane) {
    actions.showPane(pane);
    focus(`#${pane}`);
  }

  /** @param {(frame: Frame) => void} act on the frame that is pointed at */
  function withFrame(act) {
    const inSource = document.activeElement?.id === "source";
    const onStage = store.state.shape === "table" ? functions.current : flame;
    const frame = (inSource ? source : onStage)?.frame;
    if (frame) act(frame);
  }

  /** The graph and the table replace each other, so the focus must follow. @param {() => void} change */
  const reshape = (change) => () => (change(), goToStage());

  const modeKeys = [..."123456789"].map((key, index) => [
    key,
    () =>
      actions.setQuery({ mode: listedModes(store.state)[index]?.name ?? store.state.query.mode }),
  ]);

  return [
    {
      title: "What is shown",
      within: null,
      bindings: [
        ["A mode, by its place above the graph", Object.fromEntries(modeKeys)],
        [
          "Inverted graph; table",
          { i: reshape(actions.toggleInverted), v: reshape(actions.toggleTable) },
        ],
        ["My code only; by line", { m: actions.toggleOwn, l: actions.toggleLines }],
        ["Hide idle; nest tasks", { p: actions.toggleIdle, n: actions.toggleNest }],
        [
          "The frame's source; its callers",
          { s: () => withFrame(actions.showSource), x: reshape(() => withFrame(actions.focusOn)) },
        ],
        ["Undo one search, zoom or filter", { Escape: actions.back }],
      ],
    },
    {
      title: "Time",
      within: null,
      bindings: [
        ["Return to live; freeze", { r: actions.goLive, f: actions.toggleFreeze }],
        [
          "Earlier or later window",
          { "[": () => actions.shiftWindow(-1), "]": () => actions.shiftWindow(1) },
        ],
        [
          "Shorter or longer window",
          { "{": () => actions.scaleWindow(0.5), "}": () => actions.scaleWindow(2) },
        ],
        ["Compare with the window before", { c: actions.toggleComparison }],
        ["Keep this view as the baseline", { b: () => actions.keepAsBaseline() }],
      ],
    },
    {
      title: "Go to",
      within: null,
      bindings: [
        [
          "Findings; heaviest lines",
          { "!": () => focus(".finding"), h: () => focus("#heavy-lines button") },
        ],
        [
          "Search; graph; source",
          { "/": () => focus("#search"), g: goToStage, u: () => focus("#source") },
        ],
        ["Threads; tasks", { t: () => goTo("threads"), a: () => goTo("tasks") }],
        ["Operations; workers", { o: () => goTo("operations"), k: () => goTo("workers") }],
        ["Memory by kind", { y: () => actions.showPane("memory") }],
        [
          "Lanes; open or close them",
          { w: () => (actions.showLanes(), focus("#lane-list")), L: actions.toggleLanes },
        ],
      ],
    },
    {
      title: "Commands",
      within: null,
      bindings: [
        ["Start or stop; native frames", { S: actions.toggleSampling, N: actions.toggleNative }],
        ["Dump every thread", { d: actions.dump }],
        [
          "Export; open a file",
          {
            e: () => (click("export"), focus("#export-list li:not([hidden]) button")),
            O: () => click("open"),
          },
        ],
        ["This help", { "?": () => document.getElementById("help")?.togglePopover() }],
      ],
    },
    {
      title: "In the graph",
      within: "#graph",
      bindings: [
        [
          "A row up or down",
          { ArrowUp: () => flame.moveAcross(-1), ArrowDown: () => flame.moveAcross(1) },
        ],
        [
          "Along the row",
          { ArrowLeft: () => flame.moveAlong(-1), ArrowRight: () => flame.moveAlong(1) },
        ],
        ["Zoom in, or out", { Enter: () => flame.enterCursor(), Backspace: actions.zoomOut }],
      ],
    },
    {
      title: "In the search",
      within: "#search",
      bindings: [
        [
          "Go to the heaviest match; clear",
          {
            Enter: () => (store.state.shape === "table" ? goToStage() : flame.moveToMatch()),
            Escape: () => (actions.search(""), goToStage()),
          },
        ],
      ],
    },
    {
      title: "In a list",
      within: Object.keys(lists)
        .map((id) => `#${id}`)
        .join(),
      bindings: [
        ["Move", { ArrowUp: move(-1), ArrowDown: move(1) }],
        ["Ten rows at a time", { PageUp: move(-PAGE_ROWS), PageDown: move(PAGE_ROWS) }],
        ["First or last", { Home: move(-Infinity), End: move(Infinity) }],
        ["Filter by the row, or open it", { Enter: () => list().choose() }],
      ],
    },
    {
      title: "In the source",
      within: "#source",
      bindings: [
        [
          "Previous or next line with weight",
          { ArrowLeft: () => source.moveToWeight(-1), ArrowRight: () => source.moveToWeight(1) },
        ],
      ],
    },
    {
      title: "In the tasks",
      within: "#tasks",
      bindings: [
        [
          "Close, open, or turn the page",
          { ArrowLeft: () => tasks.turn(-1), ArrowRight: () => tasks.turn(1) },
        ],
        [
          "Back; search the tasks",
          { Backspace: () => tasks.back(), "/": () => focus("#task-search") },
        ],
      ],
    },
    {
      title: "In the task search",
      within: "#task-search",
      bindings: [
        ["Go to the results; clear", { Enter: () => focus("#tasks"), Escape: () => tasks.back() }],
      ],
    },
    {
      title: "In the label field",
      within: "#label",
      bindings: [["Filter by the label", { Enter: () => filterByTypedLabel(actions) }]],
    },
    {
      title: "In a stack",
      within: ".frame",
      bindings: [
        ["Callee or caller", { ArrowUp: () => stepInStack(-1), ArrowDown: () => stepInStack(1) }],
      ],
    },
  ];
}

/** @param {KeyScope[]} scopes */
export function listenForKeys(scopes) {
  document.addEventListener("keydown", (event) => {
    const { target, shiftKey } = event;
    // Only Shift makes a capital: with Caps Lock, `s` must not stop sampling.
    const key = event.key.replace(/^[a-z]$/i, (it) =>
      shiftKey ? it.toUpperCase() : it.toLowerCase(),
    );
    // AltGr, which some layouts need for a bracket, comes as Ctrl and Alt.
    const isChord =
      event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
    if (isChord || event.isComposing || !(target instanceof Element)) return;
    // The browser closes the pop-over.
    if (key === "Escape" && document.querySelector(":popover-open")) return;
    const isTyping = target.matches("input[type=search], input[type=password]");
    const local = scopes.filter(({ within }) => within && target.matches(within));
    const global = isTyping ? [] : scopes.filter(({ within }) => !within);
    const binding = [...local, ...global]
      .flatMap(({ bindings }) => bindings)
      .find(([, keys]) => Object.hasOwn(keys, key));
    if (!binding) return;
    event.preventDefault();
    binding[1][key]();
  });
}
