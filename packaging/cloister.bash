# Bash completion for cloister.
_cloister() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    case $previous in
    --roll-forward) words="Disable LatestPatch Minor LatestMinor Major LatestMajor" ;;
    ngen) words="install uninstall update display" ;;
    top | --pid) words=$(cd /proc && echo [0-9]*) ;;
    *)
        case ${COMP_WORDS[1]}:$current in
        apphost:-*) words="-o --template --gui --resources-from" ;;
        inspect:-*) words="-c --json --pid" ;;
        top:-*) words="-n --json" ;;
        *:-*) words="--runtimeconfig --depsfile --additional-deps --additionalprobingpath --fx-version --roll-forward --debug --json --version --help" ;;
        *) [ "$COMP_CWORD" = 1 ] && words="run exec info check apphost ngen inspect top binfmt" && compopt -o plusdirs 2>/dev/null ;;
        esac
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _cloister cloister
