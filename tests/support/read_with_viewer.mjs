// Decodes scene files with the decoder of another viewer, and prints the splats as JSON.
//
//     node read_with_viewer.mjs NODE_MODULES PACKAGE FILE...
//
// The output is a list with an entry for each file: either {"error": "..."} or the arrays means, quats
// (x, y, z, w), scales, opacities and colors, each flattened.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [modules, name, ...paths] = process.argv.slice(2);
const importFile = (file) => import(pathToFileURL(join(modules, name, file)));

// Cesium hands every SPZ to @spz-loader/core.
async function cesiumDecoder() {
  // The package works only in its mode for browsers, which it chooses in what it takes for Electron's window.
  process.type = "renderer";
  const { loadSpz } = await importFile("dist/index.js");
  return async (path) => {
    const cloud = await loadSpz(readFileSync(path));
    return {
      means: [...cloud.positions],
      quats: [...cloud.rotations],
      scales: [...cloud.scales],
      opacities: [...cloud.alphas],
      colors: [...cloud.colors],
    };
  };
}

// Spark decodes in a Web Worker, which Node lacks. This class runs the worker's script on the main thread.
class InlineWorker {
  constructor(url) {
    const script = decodeURIComponent(url.slice(url.indexOf(",") + 1));
    this.scope = new EventTarget();
    this.scope.location = { href: "file:///worker.js" };
    this.scope.postMessage = (data) => setImmediate(() => this.onmessage({ data }));
    new Function("self", script)(this.scope);
  }

  postMessage(data) {
    setImmediate(() => this.scope.dispatchEvent(new MessageEvent("message", { data })));
  }

  terminate() {}
}

async function sparkDecoder() {
  globalThis.Worker = InlineWorker;
  globalThis.navigator ??= { userAgent: "node" };
  const { ExtSplats } = await importFile("dist/spark.module.js");
  return async (path) => {
    const splats = new ExtSplats({ fileBytes: new Uint8Array(readFileSync(path)), fileName: path });
    await splats.initialized;
    const arrays = { means: [], quats: [], scales: [], opacities: [], colors: [] };
    splats.forEachSplat((index, mean, scale, quat, opacity, color) => {
      arrays.means.push(...mean.toArray());
      arrays.quats.push(...quat.toArray());
      arrays.scales.push(...scale.toArray());
      arrays.opacities.push(opacity);
      arrays.colors.push(...color.toArray());
    });
    return arrays;
  };
}

// The decoders log to the console, and standard output is for the result alone.
console.log = console.error;
const decode = name === "@spz-loader/core" ? await cesiumDecoder() : await sparkDecoder();
const results = [];
for (const path of paths) {
  results.push(await decode(path).catch((error) => ({ error: String(error) })));
}
process.stdout.write(JSON.stringify(results));
