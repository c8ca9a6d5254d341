# Completion for fish. fleetgate itself works out the offers, so this knows no subcommand or option.

function __fleetgate_offers
    set -l current (commandline -ct | string replace -ar '[\'"\\\\]' '')
    set -l words (commandline -opc | string replace -r '^~/' "$HOME/")
    set -l lines ($words[1] --complete $words "$current" 2>/dev/null)
    switch "$lines[1]"
        case files
            # A command that has no completions of its own gets file names.
            complete -C "__fleetgate_no_such_command $(commandline -ct)"
        case programs
            __fish_complete_command
        case '*'
            string join \n -- $lines[2..]
    end
end

complete -c fleetgate -f -a '(__fleetgate_offers)'
