// `doctor` runs this under Node, behind one host's stand-in, which defines `passThrough`.
// Standard input has the plugin's text and a sample. It prints what the model would read, once for each way in.
import { readFileSync } from "node:fs"

const { source, ...sample } = JSON.parse(readFileSync(0, "utf8"))
try {
  // From its text, since Node may take a file that ends in .js for CommonJS.
  const plugin = await import(`data:text/javascript;base64,${Buffer.from(source).toString("base64")}`)
  console.log(JSON.stringify({ shown: await passThrough(plugin, sample) }))
} catch (error) {
  console.log(JSON.stringify({ fault: String(error).slice(0, 200) }))
}
