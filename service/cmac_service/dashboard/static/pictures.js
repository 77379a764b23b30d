// A slice's grid of points as pictures, which are made once and then only copied to the plot.

import { element } from "./dom.js";
import { color } from "./theme.js";

/** A canvas of the pixels that `pixel(x, y)` gives as red, green, blue and opacity. */
export function picture(width, height, pixel) {
  const image = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) image.data.set(pixel(at % width, Math.floor(at / width)), 4 * at);
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** What lies under a slice's plot: hatching where it is unfamiliar, and colours if `shade(point)` gives them. */
export class Backdrop {
  #canvas = null;
  #look = "";

  constructor(columns, rows, familiarity, shade = () => [0, 0, 0, 0]) {
    const point = (x, y) => x + columns * (rows - 1 - y);
    this.mask = picture(columns, rows, (x, y) => [0, 0, 0, 255 * (1 - familiarity[point(x, y)] || 0)]);
    this.colors = picture(columns, rows, (x, y) => shade(point(x, y)));
  }

  draw({ ctx, bbox: { left, top, width, height } }) {
    const look = String([width, height, color("hatch")]);
    if (look !== this.#look) [this.#look, this.#canvas] = [look, this.#paint(width, height)];
    if (width >= 1 && height >= 1) ctx.drawImage(this.#canvas, left, top);
  }

  #paint(width, height) {
    const ctx = element("canvas", { width, height }).getContext("2d");
    for (let x = 0; x < width + height; x += 8 * uPlot.pxRatio) {
      ctx.moveTo(x, 0);
      ctx.lineTo(x - height, height);
    }
    Object.assign(ctx, { strokeStyle: color("hatch"), lineWidth: uPlot.pxRatio });
    ctx.stroke();
    for (const [grid, blend] of [
      [this.mask, "destination-in"],
      [this.colors, "destination-over"],
    ]) {
      ctx.globalCompositeOperation = blend;
      // The outer points lie on the plot's edges, and a point is the centre of its pixel.
      const [top, tall] = grid.height > 1 ? [0.5, grid.height - 1] : [0, 1];
      ctx.drawImage(grid, 0.5, top, grid.width - 1, tall, 0, 0, width, height);
    }
    return ctx.canvas;
  }
}
