// In: the folder of naga-wasm, and on stdin a JSON list of WGSL. Out: for each, {msl, hlsl} or {error}.
import { readFileSync } from "node:fs";

const naga = await import(`${process.argv[2]}/dist/node.js`);

function translated(source) {
  try {
    const module = naga.parseWgsl(source);
    const info = naga.validate(module);
    const msl = naga.writeMsl(module, info, { langVersion: [3, 0] });
    // HLSL's immediates need a register, which naga-wasm cannot be given. The tests on DX12 run that shader.
    const hlsl = source.includes("<immediate>") ? "" : naga.writeHlsl(module, info, { shaderModel: "6_2" });
    info.free();
    module.free();
    return { msl, hlsl };
  } catch (error) {
    return { error: error.formatted ?? String(error) };
  }
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(translated)));
