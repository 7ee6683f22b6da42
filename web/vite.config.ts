import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

/** Vite lists the licences of code, and not that of a font. */
const fontLicence: Plugin = {
  name: "font-licence",
  generateBundle() {
    const source = readFileSync("node_modules/@fontsource-variable/inter/LICENSE");
    this.emitFile({ type: "asset", fileName: "assets/font-license.txt", source });
  },
};

export default defineConfig({
  base: "./",
  plugins: [fontLicence],
  build: {
    outDir: "../src/tidegate/server/static",
    emptyOutDir: true,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    license: { fileName: "assets/licenses.md" },
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      output: {
        // The bundle is committed. With the libraries apart, an edit rewrites only a small file.
        codeSplitting: {
          groups: [
            { name: "react", test: /node_modules.(react|react-dom|scheduler|@xyflow|d3-\w+)[\\/]/ },
            { name: "codemirror", test: /node_modules.(@codemirror|@lezer)/ },
          ],
        },
      },
    },
  },
});
