import { buildSync } from "esbuild";

const { outputFiles } = buildSync({ entryPoints: ["src/receipt.js"], bundle: true, minify: true, format: "esm", write: false });
console.log(`METRIC bytes=${outputFiles[0].contents.length}`);
