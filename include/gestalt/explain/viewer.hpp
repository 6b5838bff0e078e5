#pragma once

// The style and the script of explorer.hpp's page. Its controls are the browser's own, so they work by keyboard. Names
// enter the page only as text.

namespace gestalt::explanation {

inline constexpr const char* viewer_style = R"css(
body { max-width: 76rem }
p { max-width: 60rem }
svg { max-width: 100%; height: auto }
canvas { image-rendering: pixelated; border: 1px solid #bbb; height: 52px; margin: 0 2px; vertical-align: top }
.view { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: flex-start; margin-bottom: 2rem }
.pathways { display: grid; grid-template-columns: 16rem 10rem 16rem; text-align: center; line-height: 1.2;
            font-variant-numeric: tabular-nums }
.pathways > div { display: flex; flex-direction: column; justify-content: center; align-items: center; padding: 1px 0 }
.up { background: #e8f2f9 } .down { background: #fcf0e6 }
.pathways .arrow { font-weight: bold; line-height: 1 }
.pathways .top { grid-column: 1 / 4; border: 2px solid #1a1a1a; border-bottom: 0; border-radius: 1rem 1rem 0 0; padding: .3rem }
.pathways button { font: inherit; line-height: 1.15; width: 9rem; overflow-wrap: anywhere; cursor: pointer; color: inherit;
                   background: #fff; border: 2px solid #767676; border-radius: .4rem }
.pathways button[aria-pressed=true] { background: #1a1a1a; color: #fff }
.pathways small, .side small { display: block; font-size: 14px }
.numbers td { border: 1px solid #767676; background: #fff; padding: .1rem .35rem; min-width: 2.2rem }
.side { flex: 1 1 22rem; position: sticky; top: .5rem; font-size: 16px; line-height: 1.35 }
.side fieldset { border: 0; padding: 0; margin: 0 0 .4rem }
.side legend { font-weight: bold; padding: 0 }
.side label { display: inline-block; margin-right: .7rem; overflow-wrap: anywhere }
.side input[type=range] { width: 100%; margin: 0 }
.side figure { margin: 0 .5rem 0 0 } .side figure canvas { height: 192px; max-width: 26rem; margin: 0 }
.side p, .side h3 { margin: .35rem 0 }
.detail { border-top: 2px solid #1a1a1a; margin-top: .5rem; overflow-wrap: anywhere }
)css";

inline constexpr const char* viewer_script = R"js(
'use strict';

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// JSON has null for NaN and infinity.
const number = value => value === null ? 'not finite' : String(Number(value.toPrecision(4))).replace('-', '−');

function numberTable(values, rows = Math.ceil(values.length / 3)) {
  const table = make('table', {className: 'numbers'}), width = Math.ceil(values.length / rows);
  for (let i = 0; i < values.length; i += width)
    table.append(make('tr', {}, ...values.slice(i, i + width).map(value => make('td', {}, number(value)))));
  return table;
}

// Okabe and Ito's blue and vermilion, through white.
function signedColour(value) {
  return (value < 0 ? [0, 114, 178] : [213, 94, 0]).map(full => 255 + (full - 255) * Math.abs(value));
}

function canvases(bytes, {start, shape: [count, height, width], levels, look}, description) {
  const at = (map, pixel) => bytes[start + map * height * width + pixel] / levels;
  const draw = colourOf => {
    const canvas = make('canvas', {width, height, role: 'img', ariaLabel: description});
    const image = new ImageData(width, height);
    for (let pixel = 0; pixel < height * width; ++pixel) image.data.set([...colourOf(pixel), 255], 4 * pixel);
    canvas.getContext('2d').putImageData(image, 0, 0);
    if (width > 4 * height) canvas.style.width = '14rem';
    return canvas;
  };
  if (look === 'signed') return Array.from({length: count}, (_, map) => draw(pixel => signedColour(at(map, pixel))));
  const grey = value => 255 * (look === 'picture' ? value : 0.5 + 0.5 * value);
  return [draw(pixel => [0, 1, 2].map(colour => grey(at(colour % count, pixel))))];
}

// A small dense layer's sums, term by term.
function writtenOut(layer, station, below, withError) {
  const named = name => station.parameters?.find(parameter => parameter.name === name);
  const weight = named('weight'), x = below?.activity.values, dy = station.error.values;
  if (layer.kind !== 'dense' || !weight || x?.length * dy?.length !== weight.values.length) return [[], []];
  const factor = value => value < 0 ? `(${number(value)})` : number(value);
  const line = (terms, total) => make('div', {}, `${terms.join(' + ')} = ${number(total)}`);
  const times = (weights, i, j, value) => `${factor(weights.values[i * x.length + j])} × ${factor(value)}`;
  const up = station.activity.values.map((y, i) => line(
      [...x.map((value, j) => times(weight, i, j, value)), ...named('bias') ? [factor(named('bias').values[i])] : []], y));
  const back = layer.backward.startsWith('δx = W') && withError;
  return [up, back ? below.error.values.map((dx, j) => line(dy.map((error, i) => times(weight, i, j, error)), dx)) : []];
}

class View {
  constructor(section, data, bytes) {
    Object.assign(this, {data, bytes, options: data.switches.map(() => 0), cut: 0, clicked: 1});
    this.slider = make('input', {type: 'range', min: 0, value: 0, ariaLabel: 'Step', oninput: () => this.show()});
    this.step = make('legend', {});
    this.input = make('div', {});
    this.detail = make('div', {className: 'detail', ariaLive: 'polite'});
    const switches = data.switches.map(({name, options}, i) => this.radios(name, options, k => this.options[i] = k));
    const names = data.networks[0].map(layer => layer.name);
    if (data.cut) switches.push(this.radios('Cut the feedback at', ['nowhere', ...names.slice(1)], k => this.cut = k));
    section.append(this.pathways(names), make('div', {className: 'side'},
        make('fieldset', {}, this.step, this.slider), make('form', {autocomplete: 'off'}, ...switches), this.input, this.detail));
    this.show();
  }

  radios(name, options, choose) {
    const radio = k => make('input', {type: 'radio', name, checked: k === 0, onchange: () => (choose(k), this.show())});
    return make('fieldset', {}, make('legend', {}, name), ...options.map((option, k) => make('label', {}, radio(k), option)));
  }

  // The input is at the bottom, so that the feedback runs top-down.
  pathways(names) {
    const cell = (className, ...children) => make('div', {className}, ...children);
    this.top = cell('top');
    this.rows = names.map((_, i) => ({
      up: cell('up activity'), down: cell('down error'), arrow: cell('down arrow'),
      button: make('button', {onclick: () => (this.clicked = i, this.show())})}));
    const heading = words => make('b', {}, words);
    const grid = cell('pathways', this.top, cell('up', heading('Forward: activity')), cell(''), cell('down', heading('Feedback: error')));
    for (const row of this.rows.toReversed())
      grid.append(cell('up arrow', '↑'), cell(''), row.arrow, row.up, cell('', row.button), row.down);
    return grid;
  }

  contents({length, values, maps}, description) {
    if (values) return [numberTable(values)];
    return [make('div', {}, ...canvases(this.bytes, maps, description)), make('small', {}, `length ${number(length)}`)];
  }

  show() {
    const frames = this.data[this.cut ? 'cut' : 'intact'][this.options.join()];
    const steps = this.data.intact[this.options.join()].map(frame => frame.step);
    this.slider.max = steps.length - 1;
    const position = this.slider.valueAsNumber, frame = frames[Math.min(position, frames.length - 1)];
    const layers = this.data.networks[this.options[0] ?? 0];
    this.step.textContent = this.slider.ariaValueText = `Step ${steps[position]} of ${steps.at(-1)}`;
    this.top.textContent = `${this.data.top} = ${number(frame.loss)}`;
    this.rows.forEach((row, i) => this.showRow(row, i, layers[i], frame.stations[i]));
    this.showInput(frame);
    this.showDetail(layers, frame.stations, this.clicked);
  }

  showRow({up, down, arrow, button}, i, layer, {activity, error, parameters = []}) {
    button.replaceChildren(layer.name, layer.kind === layer.name ? '' : make('small', {}, layer.kind));
    button.ariaPressed = i === this.clicked;
    arrow.textContent = i === this.cut - 1 ? '✕ cut' : i < this.cut ? '' : '↓';
    up.replaceChildren(...this.contents(activity, `Activity of ${layer.name}`));
    down.replaceChildren(...i < this.cut ? ['no feedback'] : this.contents(error, `Error at ${layer.name}`));
    for (const {name, rows, values, gradient} of parameters) {
      up.append(make('small', {}, `through the ${name}`), numberTable(values, rows));
      if (gradient) down.append(make('small', {}, `the ${name}'s gradient`), numberTable(gradient, rows));
    }
  }

  showInput({stations: [{activity, error}], notes}) {
    const large = ({maps}, caption) => make('figure', {}, ...canvases(this.bytes, maps, caption), make('figcaption', {}, caption));
    this.input.replaceChildren(...Object.entries(notes).map(([name, value]) => make('p', {className: 'note'}, `${name}: ${number(value)}`)));
    if (!activity.maps?.look.endsWith('picture')) return;
    this.input.prepend(large(activity, 'What it sees'), this.cut ? '' : large(error, 'The feedback; grey is none'));
  }

  showDetail(layers, stations, i) {
    const layer = layers[i], part = (name, words) => make('p', {}, make('b', {}, `${name} `), words);
    const [up, down] = writtenOut(layer, stations[i], stations[i - 1], i > this.cut);
    this.detail.replaceChildren(
        make('h3', {}, `${layer.name}: ${layer.kind}`),
        part('Shapes.', i > 0 ? `The layer below gives ${layers[i - 1].shape}. y and its error δy are ${layer.shape}.` : layer.shape),
        part('Forward.', layer.forward), ...up, part('Backward.', layer.backward), ...down);
    if (layer.weights.length > 0) this.detail.append(part('Weights.', layer.weights.join('; ')));
    if (stations[i].activity.maps?.look === 'signed' && layer.channels.length > 0)
      this.detail.append(part('Channels shown.', layer.channels.join(', ')));
  }
}

const ready = (async () => {
  const {maps, views} = JSON.parse(document.getElementById('data').textContent);
  const deflated = new Blob([Uint8Array.from(atob(maps), letter => letter.charCodeAt(0))]);
  const bytes = new Int8Array(await new Response(deflated.stream().pipeThrough(new DecompressionStream('deflate'))).arrayBuffer());
  document.querySelectorAll('.view').forEach((section, i) => new View(section, views[i], bytes));
})();
)js";

}  // namespace gestalt::explanation
