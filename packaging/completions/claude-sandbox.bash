# bash completion for claude-sandbox
_claude_sandbox() {
    local current=${COMP_WORDS[COMP_CWORD]} found
    found=$(/usr/libexec/claude-sandbox/candidates "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f 1)
    COMPREPLY=()
    # bash splits NAME=PATH at the equals sign.
    [[ $current != = && ${COMP_WORDS[COMP_CWORD - 1]} != = ]] || found=:files
    case $found in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    :command*)
        if declare -F _command_offset >/dev/null; then
            _command_offset "${found#* }"
        elif ((COMP_CWORD == ${found#* })); then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default
        fi
        ;;
    *)
        mapfile -t COMPREPLY < <(compgen -W "$found" -- "$current")
        [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace
        ;;
    esac
}
complete -F _claude_sandbox claude-sandbox
