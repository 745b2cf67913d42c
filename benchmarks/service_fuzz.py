"""Runs schemathesis against our own OpenAPI document, on a server of our own with a scripted model.

python -m benchmarks.service_fuzz [--schemathesis PROGRAM] [--examples 100]

Install schemathesis in an environment of its own.
"""

import argparse
import subprocess
import tempfile

from tests.conductor.server.harness import ALICE, server_process
from tests.endpoint import Endpoint, final

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--schemathesis", default="schemathesis")
    parser.add_argument("--examples", default="100", help="for each operation")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Endpoint(lambda body: final("1"), keep_requests=False) as model:
        settings = {"CONDUCTOR_HOME": folder, "CONDUCTOR_SERVICE__API_KEYS": ALICE}
        with server_process(model.url, "--sandbox", "local", **settings) as server:
            command = [options.schemathesis, "run", f"{server.url}/openapi.json", "--checks", CHECKS, "--seed", "1"]
            command += ["--header", f"Authorization: Bearer {ALICE}", "--max-examples", options.examples]
            command += ["--request-timeout", "120", "--suppress-health-check", "all"]
            status = subprocess.run(command, cwd=folder).returncode
            tracebacks = server.log.read_text().count("Traceback")
            print(f"Tracebacks in the server's log: {tracebacks}", server.log.read_text()[-4000:] * bool(tracebacks))
    raise SystemExit(status or bool(tracebacks))


if __name__ == "__main__":
    main()
