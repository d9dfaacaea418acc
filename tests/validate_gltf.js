// Usage: node validate_gltf.js VALIDATOR_PACKAGE [--allow-bright-colors] FILE.glb...
// Prints each error that the Khronos validator finds, and fails if there is one.
const fs = require("fs");
const path = require("path");

async function main([validatorPackage, ...files]) {
  const validator = require(path.resolve(validatorPackage));
  const ignoredIssues = [];
  if (files[0] === "--allow-bright-colors") {
    files.shift();
    ignoredIssues.push("ACCESSOR_NON_CLAMPED");
  }
  for (const file of files) {
    const report = await validator.validateBytes(fs.readFileSync(file), {
      ignoredIssues,
      externalResourceFunction: async (uri) => fs.readFileSync(path.join(path.dirname(file), uri)),
    });
    for (const issue of report.issues.messages.filter((message) => message.severity === 0)) {
      console.error(`${file}: ${issue.pointer}: ${issue.message}`);
    }
    if (report.issues.numErrors > 0) process.exitCode = 1;
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
