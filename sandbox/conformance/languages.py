"""Cases for each built-in language: one program, whose input says what to try."""

from __future__ import annotations

import socket
import tempfile
from functools import partial
from pathlib import Path

from sandbox.conformance.case import Case, expect, require
from sandbox.interface import Sandbox
from sandbox.limits import Limits

# Each reads a word, a path and a port. It spins, hoards memory, or else tries the path and the port and exits with 3.
_NODE = """const [mode, path, port] = require("fs").readFileSync(0, "utf8").split(" ");
while (mode == "spin");
for (const all = []; mode == "hoard"; ) all.push(Buffer.alloc(1 << 24, 1));
try { require("fs").readFileSync(path); console.log("read"); } catch {}
require("net").connect(+port, "127.0.0.1").on("connect", () => console.log("connected"))
  .on("error", () => { console.log("é"); process.exitCode = 3; });
"""
_C = """#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
char *volatile kept;
int main(void) {
    char mode[9], path[999]; int port;
    if (scanf("%8s %998s %d", mode, path, &port) != 3) return 1;
    while (!strcmp(mode, "spin")) kept = 0;
    while (!strcmp(mode, "hoard")) memset(kept = (char *) malloc(1 << 24), 1, 1 << 24), kept[9]++;
    if (fopen(path, "r")) puts("read");
    struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    if (!connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *) &to, sizeof to)) puts("connected");
    puts("é");
    return 3;
}
"""
_PROBES = {
    "javascript": _NODE,
    "typescript": _NODE,
    "c": _C,
    "cpp": _C,
    "java": """public class Probe {
    public static void main(String[] arguments) throws Exception {
        String[] given = new String(System.in.readAllBytes()).split(" ");
        while (given[0].equals("spin"));
        for (var all = new java.util.ArrayList<byte[]>(); given[0].equals("hoard"); ) all.add(new byte[1 << 24]);
        try { new java.io.FileReader(given[1]); System.out.println("read"); } catch (Exception refused) {}
        try { new java.net.Socket("127.0.0.1", Integer.parseInt(given[2])); System.out.println("connected"); }
        catch (Exception refused) {}
        System.out.println("é");
        System.exit(3);
    }
}
""",
    "go": """package main
import ("bytes"; "fmt"; "net"; "os")
func main() {
	var mode, path, port string
	fmt.Scan(&mode, &path, &port)
	for mode == "spin" {}
	for all := [][]byte{}; mode == "hoard"; { all = append(all, bytes.Repeat([]byte{1}, 1<<24)) }
	if _, refused := os.Open(path); refused == nil { fmt.Println("read") }
	if _, refused := net.Dial("tcp", "127.0.0.1:"+port); refused == nil { fmt.Println("connected") }
	fmt.Println("é")
	os.Exit(3)
}
""",
    "rust": """fn main() {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).unwrap();
    let (given, mut all): (Vec<&str>, _) = (line.split(' ').collect(), vec![]);
    while given[0] == "spin" {}
    while given[0] == "hoard" { all.push(vec![1u8; 1 << 24]); }
    if std::fs::File::open(given[1]).is_ok() { println!("read {:?}", all); }
    if std::net::TcpStream::connect(format!("127.0.0.1:{}", given[2])).is_ok() { println!("connected"); }
    println!("é");
    std::process::exit(3);
}
""",
    "bash": """read -r mode path port
while [ $mode = spin ]; do :; done
[ $mode = hoard ] && exec tail /dev/zero
cat "$path" 2>/dev/null
(echo > "/dev/tcp/127.0.0.1/$port") 2>/dev/null && echo connected
echo é
exit 3
""",
}


async def _is_closed_in(language: str, sandbox: Sandbox) -> None:
    with tempfile.TemporaryDirectory(prefix="mc-") as folder, socket.create_server(("127.0.0.1", 0)) as server:
        (secret := Path(folder, "secret")).write_text("secret")
        given = f"try {secret} {server.getsockname()[1]}"
        execution = await sandbox.run(_PROBES[language], language=language, stdin=given)
    expect(execution, status="error", exit_code=3, stdout="é\n", stderr="", files=[], failed_to_build=False)


async def _is_stopped_in_time(language: str, sandbox: Sandbox) -> None:
    execution = await sandbox.run(_PROBES[language], language=language, stdin="spin - 0", limits=Limits(timeout=0.5))
    expect(execution, status="timeout", failed_to_build=False)


async def _is_held_to_its_memory(language: str, sandbox: Sandbox) -> None:
    execution = await sandbox.run(
        _PROBES[language], language=language, stdin="hoard - 0", limits=Limits(memory_mib=400)
    )
    is_held = execution.status == "memory" or "OutOfMemoryError" in execution.stderr
    require(is_held and not execution.failed_to_build, f"it ended as {execution.status}: {execution.stderr[-200:]!r}")


LANGUAGE_CASES = {
    language: (
        Case(f"{language} reaches no host file or port", partial(_is_closed_in, language)),
        Case(f"{language} is stopped at the time limit", partial(_is_stopped_in_time, language)),
        Case(f"{language} is held to the memory limit", partial(_is_held_to_its_memory, language)),
    )
    for language in _PROBES
}
