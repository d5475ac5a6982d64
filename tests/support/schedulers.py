"""Shell scripts that stand in for the schedulers. They keep their state in HOME."""

STAND_INS = {
    "crontab": """
        [ ! -e "$HOME/denied" ] || { echo "You are not allowed to use this program" >&2; exit 1; }
        [ "$1" = -l ] || exec cat >"$HOME/crontab"
        cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }
    """,
    "systemctl": """
        case $2 in
        enable) echo "$*" >"$HOME/timer" ;;
        disable) rm "$HOME/timer" ;;
        is-active) test -e "$HOME/timer" ;;
        esac
    """,
    "launchctl": """
        case $1 in
        bootstrap) test ! -e "$HOME/agent" && echo "$3" >"$HOME/agent" ;;
        bootout) rm "$HOME/agent" ;;
        print) test -e "$HOME/agent" ;;
        esac
    """,
}
