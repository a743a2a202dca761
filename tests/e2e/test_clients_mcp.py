"""The official MCP SDK, as client and as server, on both sides of an `mcp` condition."""
from clients import run_client, slow
from lab import CLIENTS

pytestmark = slow
SDK = f"{CLIENTS}/node_modules/@modelcontextprotocol/sdk/dist/cjs"

SERVER = f"""
const {{McpServer}} = require("{SDK}/server/mcp.js");
const {{StreamableHTTPServerTransport}} = require("{SDK}/server/streamableHttp.js");
const server = new McpServer({{name: "lab", version: "1"}}), called = [];
for (const name of ["read_note", "drop_table"])
    server.registerTool(name, {{}}, () => ({{content: [{{type: "text", text: (called.push(name), called.join())}}]}}));
const transport = new StreamableHTTPServerTransport({{sessionIdGenerator: () => "session"}});
const pem = require("fs").readFileSync(process.argv[1]);
server.connect(transport).then(() => require("https")
    .createServer({{key: pem, cert: pem}}, (request, response) => transport.handleRequest(request, response))
    .listen(443, process.argv[2]));
"""

CLIENT = f"""
const {{Client}} = require("{SDK}/client/index.js");
const {{StreamableHTTPClientTransport}} = require("{SDK}/client/streamableHttp.js");
(async () => {{
    const client = new Client({{name: "agent", version: "1"}});
    const transport = new StreamableHTTPClientTransport(new URL("https://mcp.example.com/mcp"));
    await client.connect(transport);
    console.log((await client.listTools()).tools.length);
    for (const name of ["drop_table", "read_note"])
        console.log(await client.callTool({{name}}).then(result => result.content[0].text, e => e.message.trim()));
    await transport.terminateSession();
    await client.close();
}})();
"""


def test_a_session_goes_on_after_a_refused_tool(lab):
    address = lab.addresses("mcp.example.com")[0]
    lab.serve(["node", "-e", SERVER, lab.authority.issue("mcp.example.com"), address], (address, 443), user="root")
    policy = {"allow": [{"rule": "mcp.example.com/mcp", "mcp": {"tools": ["read_*"]}}]}
    task = run_client(lab, ["node", "-e", CLIENT], policy=policy).check()
    listed, refusal, called = task.stdout.splitlines()
    assert (listed, called) == ("2", "read_note")
    assert "the tool drop_table is not allowed" in refusal
    assert [(record["tool"], record["verdict"]) for record in task.events("request") if "tool" in record] == [
        ("drop_table", "deny"), ("read_note", "allow")]
    assert task.events("request", method="DELETE", verdict="allow")
