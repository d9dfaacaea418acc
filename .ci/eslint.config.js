const fs = require("node:fs");
const js = require("@eslint/js");

// The files of the script API are joined into one function, so each sees what the others declare.
const API = "assets/scripts";
const source = fs.readdirSync(API).map((name) => fs.readFileSync(`${API}/${name}`, "utf8")).join("\n");
const declarations = source.matchAll(/^(?:(?:function|class) (\w+)|(?:const|let) (\{.*?\}|\[.*?\]|[\w, ]+?)(?: =|;))/gm);
const declared = [...declarations].flatMap(([, name, names]) => (name ?? names).match(/\w+/g));
const globals = Object.fromEntries(["native", "evaluate", "pause", ...declared].map((name) => [name, "writable"]));

module.exports = [
    js.configs.recommended,
    { languageOptions: { sourceType: "commonjs" } },
    {
        files: [`${API}/*.js`],
        languageOptions: { sourceType: "script", globals },
        rules: { "no-redeclare": ["error", { builtinGlobals: false }], "no-unused-vars": ["error", { vars: "local" }] },
    },
];
