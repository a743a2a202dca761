// Gives each of an agent's tool calls a task of its own on a shared gateway. This process never holds a key.
//
//     node agent-call.mjs /run/lychgate/gateway.sock agent 'curl https://api.example.com/v1/things'
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const LIMITS = ["--memory", "1G", "--timeout", "60s"];
const MAX_OUTPUT_BYTES = 20_000;

/**
 * What the model is told.
 * @typedef {{output: string, exit: number, limit: string | null, refused: string[]}} Answer
 */

/**
 * Runs a shell script in an empty sandbox. Throws if lychgate itself fails, which is not the model's to mend.
 * @param {string} gateway
 * @param {string} policy
 * @param {string} callId
 * @param {string} script
 * @returns {Promise<Answer>}
 */
export async function agentCall(gateway, policy, callId, script) {
  const folder = await mkdtemp(join(tmpdir(), "agent-call-"));
  const resultFile = join(folder, "result.json");
  try {
    const task = spawn("lychgate", [
      "run", "--gateway", gateway, "--policy", policy, `--label=call=${callId}`, ...LIMITS,
      "--no-workdir", "--quiet", "--result", resultFile, "--", "sh", "-c", `exec 2>&1; ${script}`,
    ], { stdio: ["ignore", "pipe", "pipe"] });
    let output = Buffer.alloc(0);
    for (const stream of [task.stdout, task.stderr]) {
      stream.on("data", (/** @type {Buffer} */ piece) => {
        output = Buffer.concat([output, piece.subarray(0, MAX_OUTPUT_BYTES - output.length)]);
      });
    }
    await once(task, "close");
    const result = JSON.parse(await readFile(resultFile, "utf8"));
    if (result.ended_by === "error") throw new Error(`lychgate: ${result.error}`);
    const refused = result.denials.map((/** @type {{attempt: string}} */ denial) => denial.attempt);
    return { output: output.toString(), exit: result.exit, limit: result.limit, refused };
  } finally {
    await rm(folder, { recursive: true });
  }
}

if (process.argv[1] && (await realpath(process.argv[1])) === fileURLToPath(import.meta.url)) {
  const [gateway, policy, ...scripts] = process.argv.slice(2);
  const calls = scripts.map((script, number) => agentCall(gateway, policy, String(number), script));
  console.log(JSON.stringify(await Promise.all(calls), null, 2));
}
