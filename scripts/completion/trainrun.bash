# Bash completion for trainrun, which lists the candidates itself.

_trainrun() {
    local line=${COMP_LINE:0:COMP_POINT} words=() piece candidate i
    # Bash also splits at = and :, so pieces with no blank between them are joined again.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        [[ $i -gt 0 && $line != [[:space:]]* ]] || words+=('')
        line=${line#"${line%%[![:space:]]*}"}
        piece=${line:0:${#COMP_WORDS[i]}}
        line=${line:${#piece}}
        words[${#words[@]} - 1]+=${piece//[\"\'\\]/}
    done
    local partial=${words[${#words[@]} - 1]} previous=${words[${#words[@]} - 2]} replaced=${2//\\/}
    words=("${words[@]/#\~\//$HOME/}")

    COMPREPLY=()
    while IFS= read -r candidate; do
        COMPREPLY+=("${candidate#"${partial%"$replaced"}"}")
    done < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)

    # Where a recipe fits, so does a script. With no candidate at all, `-o default` offers the files.
    if [[ ${#COMPREPLY[@]} -gt 0 && $partial != -* && $previous != -* ]]; then
        compopt -o filenames
        while IFS= read -r candidate; do COMPREPLY+=("$candidate"); done < <(compgen -f -- "$replaced")
    fi
}

complete -o default -F _trainrun trainrun
