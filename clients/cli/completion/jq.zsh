#compdef jobq
# Completion for jq and jobq. In ~/.zshrc, after compinit: eval "$(jobq completion zsh)"

_jobq() {
  local line
  local -a typed lines described
  typed=("${(@Q)words[2,CURRENT-1]}")
  # `--option=value` is as good as two words.
  if [[ $PREFIX == --*=* ]]; then
    typed+=("${PREFIX%%=*}")
    compset -P 1 '*='
  fi
  typed=("${(@)typed/#\~\//$HOME/}" "${(Q)PREFIX}")

  lines=(${(f)"$("${${(Q)words[1]}/#\~\//$HOME/}" completion --complete -- "${typed[@]}" </dev/null 2>/dev/null)"})
  case ${lines[1]:-files} in
    files) _files ;;
    folders) _files -/ ;;
    *)
      for line in "${(@)lines[2,-1]}"; do
        described+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
      done
      _describe jobq described
      ;;
  esac
}

if [[ ${funcstack[1]} == _jobq ]]; then
  _jobq "$@"
else
  compdef _jobq jq jobq
fi
