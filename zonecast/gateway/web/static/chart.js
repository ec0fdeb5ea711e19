// A chart of steps over time, whose legend gives the values under a cursor.
//
// A series is {kind, label, values, show}, with one value or null for each step. Its kind is its
// style. It is drawn as a line; as a band if it has `low` and `high`; as bars if `isState`.

import { fill, make } from "./dom.js";
import * as format from "./format.js";

export class Chart {
  #legend = make("ul.legend.readout");
  #plot = make("div.plot", { "aria-hidden": "true" });
  #cursor = make("i.cursor");
  // A range input brings keyboard, touch and screen readers with it.
  #slider = make("input", { type: "range", "aria-label": "Time to read off the chart" });
  #content;
  #isPointing = false;

  constructor(card) {
    card.append(this.#legend, make("div.chart", {}, this.#plot, this.#cursor, this.#slider));
    const listen = (type, listener) => this.#slider.addEventListener(type, listener);
    listen("input", () => this.#point(true));
    listen("blur", () => this.#point(false));
    listen("mouseleave", () => this.#point(false));
    listen("pointermove", ({ offsetX, target }) => {
      target.value = Math.floor((offsetX / target.clientWidth) * this.#steps);
      this.#point(true);
    });
  }

  get #steps() {
    return Math.round((this.#content.timeline.end - this.#content.timeline.start) / format.STEP);
  }

  /** `scale` is {low, high, marks, label, place}; `place` turns a value into the scale's unit. */
  show(timeline, scale, allSeries) {
    const series = allSeries.filter(({ values }) => values.some((value) => value != null));
    this.#content = { timeline, series };
    this.#slider.max = this.#steps - 1;
    const height = (mark) => (100 * (scale.high - mark)) / (scale.high - scale.low);
    const y = (value) => height(scale.place(value)).toFixed(2);
    fill(this.#plot,
      series.filter((each) => each.isState).map((each) => bars(each, timeline)),
      scale.marks.map((mark) =>
        make("div.grid", { style: `top:${height(mark)}%` }, make("span", {}, scale.label(mark)))),
      make("svg", { viewBox: `0 0 ${this.#steps} 100`, preserveAspectRatio: "none" },
        series.filter((each) => each.low).map((each) =>
          make(`path.band.${each.kind}`, { d: band(each.low, each.high, y) })),
        series.filter((each) => !each.isState).map((each) =>
          make(`path.line.${each.kind}`, { d: line(each.values, y) }))),
      make("div.now", { style: `left:${timeline.percent(format.now())}%` }, make("span", {}, "now")),
      timeline.axis(6));
    this.#point(this.#isPointing);
  }

  #point(isPointing) {
    const { timeline, series } = this.#content;
    this.#isPointing = isPointing;
    if (!isPointing) this.#slider.value = Math.floor((format.now() - timeline.start) / format.STEP);
    const step = this.#slider.valueAsNumber;
    const ms = timeline.start + step * format.STEP;
    this.#cursor.hidden = !isPointing;
    this.#cursor.style.left = `${timeline.percent(ms + format.STEP / 2)}%`;
    fill(this.#legend,
      series.map((each) =>
        make("li", {}, make(`i.key.${each.kind}`), `${each.label} `,
          isPointing && make("b", {}, describe(each, step)))),
      isPointing && make("li.when", {}, format.dayAndTime(ms)));
    const spoken = series.map((each) => `${each.label} ${describe(each, step)}`);
    this.#slider.ariaValueText = [format.dayAndTime(ms), ...spoken].join(", ");
  }
}

function describe({ values, low, high, show }, step) {
  const hasInterval = low?.[step] != null && high[step] != null;
  return show(values[step]) + (hasInterval ? ` (${format.setpoints(low[step], high[step])})` : "");
}

const line = (values, y) =>
  values.map((value, step) => {
    if (value == null) return "";
    return values[step - 1] == null ? `M${step} ${y(value)}h1` : `V${y(value)}h1`;
  }).join("");

const band = (lows, highs, y) =>
  lows.map((low, step) =>
    low == null || highs[step] == null ? "" : `M${step} ${y(low)}h1V${y(highs[step])}h-1z`).join("");

function bars({ kind, values }, timeline) {
  const at = (step) => timeline.start + step * format.STEP;
  let first;
  return values.map((value, step) => {
    if (value && !values[step - 1]) first = step;
    return Boolean(value) && !values[step + 1] && timeline.bar(kind, at(first), at(step + 1));
  });
}
