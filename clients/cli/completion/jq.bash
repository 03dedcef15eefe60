# shellcheck shell=bash
# Completion for jq and jobq. In ~/.bashrc: eval "$(jobq completion bash)"

_jobq() {
  local word words=() previous='' lines line
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    # Bash has cut `a=b` and `a:b` into three words. `--option=value` is as good as two.
    if [[ $word == = && ${#words[@]} -gt 0 && ${words[-1]} == --* ]]; then
      words+=('')
    elif [[ ${#words[@]} -gt 0 && ($word == [=:] || (-n $word && $previous == [=:])) ]]; then
      words[-1]+=$word
    else
      word=${word#[\"\']}
      word=${word%[\"\']}
      word=${word//\\/}
      words+=("${word/#\~\//$HOME/}")
    fi
    previous=$word
  done

  mapfile -t lines < <("${1/#\~\//$HOME/}" completion --complete -- "${words[@]}" </dev/null 2>/dev/null)
  COMPREPLY=()
  case ${lines[0]:-files} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    *)
      # Bash replaces only what follows the last = or : of the word.
      local kept=${words[-1]%"${words[-1]##*[=:]}"}
      for line in "${lines[@]:1}"; do
        line=${line%%$'\t'*}
        line=${line#"$kept"}
        [[ ${COMP_WORDS[COMP_CWORD]} == [\"\']* ]] || printf -v line %q "$line"
        COMPREPLY+=("$line")
      done
      ;;
  esac
}

complete -F _jobq jq jobq
