#compdef trainrun
# Zsh completion for trainrun, which lists the candidates itself.

local -a typed candidates
local result=1

typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
typed=("${(@)typed/#\~\//$HOME/}")
candidates=(${(f)"$("$typed[1]" --complete "${(@)typed[2,-1]}" 2>/dev/null)"})
compadd -a candidates && result=0

# Where a recipe fits, so does a script; an option's choices stand alone.
if (( result )) || [[ $PREFIX != -* && $typed[-2] != -* ]]; then
    compset -P 1 '--*='
    _files && result=0
fi
return result
