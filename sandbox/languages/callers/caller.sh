# Follows the code under test, and prints the result of each example: a text, and a status.
conductor_call() {
    conductor_text=$("$@")
    conductor_status=$?
    conductor_text=${conductor_text//\\/\\\\}
    conductor_text=${conductor_text//\"/\\\"}
    printf '\n#result# ["%s", %d]\n' "${conductor_text//$'\n'/\\n}" "$conductor_status"
}
/* the calls */
