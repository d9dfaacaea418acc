const js = require("@eslint/js");

module.exports = [js.configs.recommended, { languageOptions: { sourceType: "commonjs" } }];
