#!/bin/sh
# The part of a file step that needs the step's rights. The gate sends this text to the host's own sh:
#
#     sh -s -- read|write|edit PATH guarded|open POLICY_FILE...
#
# It answers with records that end in a NUL, and takes one order a line. When its input ends, for whatever
# reason, it undoes what was not finished: that is what makes it safe to kill the gate.
#
# Every sh on Linux has `test -ef`, and shellcheck does not see the calls through `try` and `trap`.
# shellcheck disable=SC3013,SC2317

PATH=/usr/bin:/bin LC_ALL=C
export PATH LC_ALL
umask 077
set -f
nl='
'
exposed='' made='' work='' new='' old='' shown='' undecided=''

say() { printf '%s\0' "$*"; }

refuse() {
    printf 'fleetgate: %s\n' "$*" >&2
    exit 1
}

# Keeps only the cause from a program's complaint, so that equal failures fold across hosts.
try() {
    what=$1
    shift
    said=$("$@" 2>&1) && return
    said=${said%%"$nl"*}
    case $said in
    *'Permission denied' | *'not permitted') [ "$links" = guarded ] || said="$said; send it as privileged" ;;
    *'not found' | *' option'* | *'non regular file') refuse "$what: file steps need $1 from GNU coreutils" ;;
    esac
    refuse "$what: ${said##*: }"
}

refuse_policy() {
    refuse "$path is or leads to one of fleetgate's own policy files, which no file step may touch"
}

# Whether only root and this account decide where the path leads. From the top, so no answer goes stale.
is_steady() {
    above=$1
    set --
    while [ -n "$above" ]; do
        set -- "$above" "$@"
        above=${above%/*}
    done
    facts=$(stat -c %u:%A / "$@") || return
    for fact in $facts; do
        case $fact in
        0:*) ;;
        *) [ "${fact%:*}" = "${me:=$(id -u)}" ] || return ;;
        esac
        case ${fact#*:} in
        d????????[tT]) ;;
        d????w* | d???????w*) return 1 ;;
        esac
    done
}

# Whether an open descriptor is what lies at the path. A path in another mount namespace reads the same.
is_at() {
    [ "$(readlink "/proc/self/fd/$1" && echo .)" = "$2$nl." ] &&
        mount=$(grep '^mnt_id:' "/proc/self/fdinfo/$1") &&
        grep -q "^${mount##*[!0-9]} " /proc/self/mountinfo
}

refuse_race() { refuse "another account moved something on the way to $real while the step ran"; }

enter() {
    cd -P "$1" 2>/dev/null || refuse "cannot enter the folder of $real"
    [ -z "$exposed" ] || is_at 5 "$2" 5<. || refuse_race
}

follow() {
    [ $((followed += 1)) -le 40 ] || refuse "$path leads through a loop of symbolic links"
    # What these say is not where they lead, if the process is in a container.
    case $1 in /proc/[0-9]*/*) refuse "$1 is a link into a process, which no file step follows" ;; esac
    steady=yes
    [ "$links" = open ] || is_steady "$1" || steady=''
    target=$(readlink "$1" && echo .) || refuse "cannot read the link $1"
    target=${target%"$nl."}
    [ -n "$steady" ] || refuse "$1 is a symbolic link that a less privileged account controls, so a" \
        "privileged step does not follow it; if you mean its target, $target, name that"
    [ "$1" != /proc/self ] || target=$$
    case $target in /*) real='' ;; esac
    rest=$target$slash$rest
}

need_folder() {
    [ ! -d "$1" ] || return 0
    [ ! -e "$1" ] || refuse "$1 is not a directory"
    [ ! -x "${1%/*}/" ] || refuse "no such directory: the parent $1 does not exist"
    try "cannot look into ${1%/*}" stat "$1"
}

# Sets `real` to the path without links.
resolve() {
    rest=$path real='' followed=0
    while [ -n "$rest" ]; do
        part=${rest%%/*}
        case $rest in
        */*) rest=${rest#*/} slash=/ ;;
        *) rest='' slash='' ;;
        esac
        case $real/$part in
        */ | */.) ;;
        */..) real=${real%/*} ;;
        /etc/fleetgate | */fleetgate/hosts.json) refuse_policy ;;
        *)
            if [ -L "$real/$part" ]; then
                follow "$real/$part"
            else
                real=$real/$part
                [ -z "$slash" ] || need_folder "$real"
            fi
            ;;
        esac
    done
    [ ! -d "$real/" ] || refuse "${real:-/} is a directory, not a regular file; name a file in it"
    case $kind:$real in
    read:*) ;;
    *:/proc/* | *:/sys/*) refuse "$real belongs to the kernel and cannot be replaced; run sysctl or tee" ;;
    esac
    folder=${real%/*} name=${real##*/}
}

# Whoever can read the file can lock it, so a lock that lasts counts only if a step may yet undo its change.
take_turn() {
    flock -w 10 3 2>/dev/null
    [ $? = 1 ] || return 0
    set +f
    set -- .fleetgate-*/.fleetgate-*.old
    set -f
    [ ! -e "$1" ] || refuse "another step has changed $real and still waits for its check; send this one again"
}

# Leaves the file on descriptor 3, if there is one.
open_file() {
    tries=0
    while [ -e "./$name" ]; do
        [ -f "./$name" ] || refuse "$real is a $(stat -L -c %F "./$name"), not a regular file"
        [ -r "./$name" ] || try "cannot read $real" dd "if=./$name" count=0
        exec 3<"./$name"
        [ "$kind" = read ] || take_turn
        if [ "./$name" -ef /proc/self/fd/3 ] && [ -f /proc/self/fd/3 ]; then
            [ -n "$exposed" ] || return 0
            ! is_at 3 "$real" || return 0
        fi
        [ $((tries += 1)) -lt 64 ] || refuse_race
    done
    exec 3<&-
    [ "$kind" = write ] || refuse "no such file: $real does not exist"
}

# By identity, which no spelling, link or mount changes.
check_policy_files() {
    for policy; do
        [ ! -L "$policy" ] || policy=$(readlink -m "$policy")
        [ ! /proc/self/fd/3 -ef "$policy" ] || refuse_policy
        [ "$name" != "${policy##*/}" ] || [ ! . -ef "${policy%/*}/" ] || refuse_policy
    done
}

describe() {
    facts=$(stat -L -c "%s$nl%a$nl%h$nl%u$nl%g$nl%U$nl%G$nl%i %s %y %z" /proc/self/fd/3) || exit
    stamp=${facts##*"$nl"}
    # shellcheck disable=SC2086
    set -- $facts
    size=$1 old_owner=$4:$5 old_names=$6:$7
    if [ -n "$exposed" ] && [ "$3" -gt 1 ] && { [ "$4" = 0 ] || [ "$4" != "$(stat -c %u .)" ]; }; then
        refuse "$real is a hard link that a less privileged account may have made; name the original"
    fi
    say "found$nl${facts%"$nl"*}$nl$real"
}

copy_out() { dd bs=256K iflag=fullblock,skip_bytes,count_bytes "$@" <&3 >&6; }

send_whole() {
    try "cannot read $real" copy_out "count=$size"
    case $said in
    *"$nl$size byte"*) ;;
    *) refuse "$real is shorter than its size says: it is changing, or is no file on a disk" ;;
    esac
}

# The new file is made in a folder of its own, so nobody can open or swap it before it is complete.
make_room() {
    [ ! -r . ] || exec 7<.
    made=$1
    try "cannot write in ${folder:-/}" mkdir -m 700 "$1"
    enter "./$1" "$folder/$1"
    if [ -n "$exposed" ]; then
        [ -O . ] || refuse_race
        case $(stat -c %a .) in 700 | 2700) ;; *) refuse_race ;; esac
    fi
    work=$1 new=$1.new old=$1.old
}

# In this order, since a write and a chown each clear setuid bits and capabilities.
set_attributes() {
    mode=$1 owner=$2
    [ -z "$stamp" ] || case $owner in
    '') try "cannot keep the owner $old_names of $real" chown "+${old_owner%:*}:+${old_owner#*:}" "$new" ;;
    :*) owner=+${old_owner%:*}$owner ;;
    *:*) ;;
    *) owner=$owner:+${old_owner#*:} ;;
    esac
    if [ -n "$owner" ]; then
        said=$(chown -- "$owner" "$new" 2>&1) || case $said in
        *invalid*) refuse "cannot set the owner $2: no such user or group on this host" ;;
        *) try "cannot set the owner $2" chown -- "$owner" "$new" ;;
        esac
    fi
    if [ -n "$stamp" ]; then
        try "cannot keep the mode, ACL and attributes of $real" cp --attributes-only --preserve=all \
            --preserve=xattr --no-preserve=ownership,timestamps,links /proc/self/fd/3 "$new"
        [ -z "$owner" ] || [ "$mode" != keep ] || [ "$(stat -c %u:%g "$new")" = "$old_owner" ] || mode=ug-s
    fi
    [ "$mode" = keep ] || try "cannot set the mode" chmod "$mode" "$new"
}

# receive TOKEN SIZE MODE OWNER, and then the bytes. The gate checks them before it gives another order.
receive() {
    make_room ".fleetgate-$1"
    try "cannot write $real" dd "of=$new" bs=256K "count=$2" iflag=fullblock,count_bytes conv=excl,fsync
    exec 4<"$new"
    set_attributes "$3" "$4"
}

flush() { sync "$1" 2>/dev/null || sync -f .; }

# Tells a path of the new file that no other account can turn into a link.
say_with_path() {
    if [ -z "$exposed" ] || is_steady "$2"; then say "$1$nl$2"; else say "$1$nl/proc/$$/fd/4"; fi
}

link_or_copy() { ln -T "$1" "$2" 2>/dev/null || { [ -z "$exposed" ] && cp -aT "$1" "$2"; }; }

# Beside the target and with its ending, since validators go by both.
show() {
    shown=$work.$name
    [ ${#shown} -le 255 ] || shown=$work.file
    try "cannot write in ${folder:-/}" link_or_copy "$new" "../$shown"
    say_with_path shown "$folder/$shown"
}

# swap final|undecided
swap() {
    [ -z "$shown" ] || rm -f "../$shown"
    shown=''
    try "cannot write $real" flush "$new"
    [ "$kind" != edit ] || [ "$(stat -c '%i %s %y %z' "../$name")" = "$stamp" ] ||
        refuse "something else changed $real while the step ran; send the edit again"
    if [ "$1" = undecided ]; then
        [ -n "$stamp" ] || try "cannot write in ${folder:-/}" dd "of=$old" count=0
        [ -z "$stamp" ] || try "cannot keep the old $real for the check" link_or_copy "../$name" "$old"
        flock -n 4 2>/dev/null
        undecided=yes
    fi
    trap '' HUP INT TERM PIPE
    try "cannot replace $real" mv -fT "$new" "../$name"
    flush ..
    say_with_path swapped "$real"
    trap 'exit 1' HUP INT TERM PIPE
}

undo() {
    if [ -z "$stamp" ]; then rm -f "../$name"; else mv -fT "$old" "../$name"; fi && flush ..
}

tidy() {
    trap '' HUP INT TERM PIPE
    if [ -z "$work" ]; then
        [ -z "$made" ] || rmdir "/proc/self/fd/7/$made" 2>/dev/null
        return 0
    fi
    if [ -n "$undecided" ] && [ ! -e "$new" ]; then
        undo || refuse "the old file could not be put back${stamp:+, and is kept in $folder/$work}"
        say restored
    fi
    exec 4<&-
    rm -f "$new" "$old" ${shown:+"../$shown"}
    cd -P .. && rmdir "$work"
}

main() {
    kind=$1 path=$2 links=$3 stamp=''
    shift 3
    [ -d /proc/self/fd ] || refuse "file steps need /proc, which is not mounted"
    exec 6>&1
    trap tidy EXIT
    trap 'exit 1' HUP INT TERM PIPE
    resolve
    [ "$links" = open ] || { is_steady "$folder" && [ ! -k "$folder/" ]; } || exposed=yes
    [ -x "$folder/" ] || try "cannot look into $folder" stat "$real"
    enter "$folder/" "${folder:-/}"
    open_file
    check_policy_files "$@"
    if [ -e /proc/self/fd/3 ]; then describe; else say "absent$nl$real"; fi
    while read -r order first second third fourth; do
        case $order in
        read) try "cannot read $real" copy_out "skip=$first" ${second:+"count=$second"} && exit ;;
        send) send_whole ;;
        receive) receive "$first" "$second" "$third" "$fourth" ;;
        show) show ;;
        swap) swap "$first" ;;
        keep) undecided='' ;;
        *) exit 1 ;;
        esac
    done
    exit 0
}

main "$@"
