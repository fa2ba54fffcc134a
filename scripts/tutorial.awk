# Turns the tutorial into a shell script that follows it. An `sh` block is run. A `console` block is
# one command and what it must print. Any other block is saved to the file named just before it.

/^```./ {
    if ($0 == "```sh") {
        closing = ""
    } else if ($0 == "```console") {
        getline
        print "{ " substr($0, 3) "; } >\"$0.out\"; diff - \"$0.out\" <<'END_OF_BLOCK'"
        closing = "END_OF_BLOCK"
    } else if (match(prose, /`[^`]+`:$/)) {
        print "cat >" substr(prose, RSTART + 1, RLENGTH - 3) " <<'END_OF_BLOCK'"
        closing = "END_OF_BLOCK"
    } else {
        print "line " NR ": this block names no file, so nothing would check it" >"/dev/stderr"
        exit 1
    }
    inside = 1
    next
}

/^```$/ { print closing; inside = 0; prose = ""; next }
inside { print; next }
NF { prose = $0 }
