#compdef fleetgate
# Completion for zsh. fleetgate itself works out the offers, so this knows no subcommand or option.

local -a typed lines offers
typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
typed=("${(@)typed/#\~\//$HOME/}")
lines=("${(@f)$($typed[1] --complete "${typed[@]}" 2>/dev/null)}")
# _describe takes NAME:MEANING.
offers=("${(@)${(@)${(@)lines[2,-1]//:/\\:}%$'\t'}/$'\t'/:}")

case $lines[1] in
files) compset -P 1 '--*='; _files ;;
programs) _command_names -e ;;
stems) _describe -t values value offers -S '' ;;
words) _describe -t values value offers ;;
esac
