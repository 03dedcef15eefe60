#include "jobs/workflow/language/expression.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/evaluate.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

using Kind = Expression::Kind;

/// A higher one binds tighter.
const std::map<std::string_view, int> strengths = {
    {"||", 1},       {"&&", 2},       {"==", 3}, {"!=", 3}, {"<", 3}, {">", 3}, {"<=", 3},
    {">=", 3},       {"=~", 3},       {"!~", 3}, {"in", 3}, {"+", 4}, {"-", 4}, {"startsWith", 3},
    {"endsWith", 3}, {"contains", 3}, {"*", 5},  {"/", 5},  {"%", 5}, {"??", 6}};

const std::map<std::string_view, std::string_view> spelled_out = {
    {"or", "||"}, {"and", "&&"}, {"not", "!"}, {"matches", "=~"}};

bool is_word_letter(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
}

/// Splits the source into expressions without operands. Punctuation counts as an operation.
class Scanner {
 public:
  Scanner(std::string_view source, Dialect dialect) : rest_(source), dialect_(dialect) {}

  std::vector<Expression> all() {
    std::vector<Expression> tokens;
    while (!(rest_ = trim(rest_)).empty()) {
      if (tokens.size() == limits::expression_tokens) {
        throw Error("it has more than the limit of 10,000 words");
      }
      if (rest_.front() == '"' || rest_.front() == '\'') {
        tokens.push_back(quoted());
      } else {
        tokens.push_back(is_word_letter(rest_.front()) ? word() : punctuation());
      }
    }
    return tokens;
  }

 private:
  std::string take(std::size_t length) {
    return std::string(std::exchange(rest_, rest_.substr(length)).substr(0, length));
  }

  Expression quoted() {
    std::string text;
    for (std::size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == rest_.front()) {
        take(at + 1);
        return {.word = text};
      }
      // Other backslashes stay, for regular expressions.
      const bool escapes = rest_[at] == '\\' && at + 1 < rest_.size() &&
                           (rest_[at + 1] == rest_.front() || rest_[at + 1] == '\\');
      at += escapes ? 1 : 0;
      text += rest_[at];
    }
    throw Error("a quote is never closed");
  }

  Expression word() {
    double number = 0;
    const auto digits = static_cast<std::size_t>(
        std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), number).ptr -
        rest_.data());
    if (dialect_ != Dialect::depends && read_number(rest_.substr(0, digits)) &&
        (digits == rest_.size() || !is_word_letter(rest_[digits]))) {
      return {.kind = Kind::number, .word = take(digits)};
    }
    const auto is_of_word = [&](char letter) {
      return is_word_letter(letter) || (letter == '-' && dialect_ != Dialect::expression);
    };
    const auto length = std::ranges::find_if_not(rest_, is_of_word) - rest_.begin();
    return classify(take(static_cast<std::size_t>(length)));
  }

  [[nodiscard]] Expression classify(const std::string& word) const {
    if (dialect_ == Dialect::depends) {
      return {.kind = Kind::variable, .word = word};
    }
    if (word == "true" || word == "false" || word == "in") {
      return {.kind = Kind::operation, .word = word};
    }
    if (dialect_ == Dialect::when) {
      return word == "IN" ? classify("in") : Expression{.word = word};
    }
    if (const auto symbol = spelled_out.find(word); symbol != spelled_out.end()) {
      return {.kind = Kind::operation, .word = std::string(symbol->second)};
    }
    return {.kind = strengths.contains(word) ? Kind::operation : Kind::variable, .word = word};
  }

  Expression punctuation() {
    const bool is_pair = rest_.size() > 1 && strengths.contains(rest_.substr(0, 2));
    return {.kind = Kind::operation, .word = take(is_pair ? 2 : 1)};
  }

  std::string_view rest_;
  Dialect dialect_;
};

Expression operation(std::string word, auto... operands) {
  Expression whole{.kind = Kind::operation, .word = std::move(word)};
  (whole.operands.push_back(std::move(operands)), ...);
  return whole;
}

class Parser {
 public:
  explicit Parser(std::vector<Expression> tokens) : tokens_(std::move(tokens)) {}

  Expression whole() {
    Expression expression = choice();
    if (next_ < tokens_.size()) {
      throw Error(quote(tokens_[next_].word) + " is out of place");
    }
    return expression;
  }

 private:
  [[nodiscard]] std::string_view next_symbol() const {
    return next_ < tokens_.size() && tokens_[next_].kind == Kind::operation
               ? std::string_view(tokens_[next_].word)
               : "";
  }

  bool accept(std::string_view symbol) {
    const bool is_there = next_symbol() == symbol;
    next_ += is_there ? 1 : 0;
    return is_there;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) {
      throw Error(quote(symbol) + " is missing");
    }
  }

  Expression deeper(const auto& parse) {
    if (++depth_ > limits::nesting) {
      throw Error("it nests deeper than the limit of " + std::to_string(limits::nesting));
    }
    Expression inner = parse();
    --depth_;
    return inner;
  }

  Expression choice() {
    return deeper([&] {
      Expression condition = binary(1);
      if (!accept("?")) {
        return condition;
      }
      Expression yes = choice();
      expect(":");
      return operation("?", std::move(condition), std::move(yes), choice());
    });
  }

  Expression binary(int weakest) {
    Expression left = unary();
    for (auto symbol = strengths.find(next_symbol());
         symbol != strengths.end() && symbol->second >= weakest;
         symbol = strengths.find(next_symbol())) {
      ++next_;
      left = operation(std::string(symbol->first), std::move(left), binary(symbol->second + 1));
    }
    return left;
  }

  Expression unary() {
    if (accept("!")) {
      return operation("!", deeper([&] { return unary(); }));
    }
    if (accept("-")) {
      return operation("-", Expression{.kind = Kind::number, .word = "0"},
                       deeper([&] { return unary(); }));
    }
    Expression value = primary();
    for (std::optional<Expression> key; (key = member());) {
      if (value.kind == Kind::variable && key->kind == Kind::text) {
        value.word += "." + key->word;
      } else {
        value = operation("[]", std::move(value), std::move(*key));
      }
    }
    return value;
  }

  /// `[KEY]`, or the `.KEY` that follows one.
  std::optional<Expression> member() {
    if (accept("[")) {
      Expression key = choice();
      expect("]");
      return key;
    }
    if (next_ < tokens_.size() && tokens_[next_].kind == Kind::variable &&
        tokens_[next_].word.starts_with('.')) {
      return Expression{.word = tokens_[next_++].word.substr(1)};
    }
    return std::nullopt;
  }

  Expression list(std::string_view closer) {
    Expression items = operation("list");
    while (!accept(closer)) {
      if (!items.operands.empty() && !accept(",")) {
        expect(closer);
      }
      items.operands.push_back(choice());
    }
    return items;
  }

  Expression primary() {
    if (accept("[")) {
      return list("]");
    }
    if (accept("(")) {
      Expression items = list(")");
      return items.operands.size() == 1 ? std::move(items.operands.front()) : std::move(items);
    }
    const std::string_view symbol = next_symbol();
    if (next_ == tokens_.size() || (!symbol.empty() && symbol != "true" && symbol != "false")) {
      throw Error("a value is missing " + (symbol.empty() ? "at the end" : "at " + quote(symbol)));
    }
    Expression value = std::move(tokens_[next_++]);
    if (value.kind == Kind::variable && accept("(")) {
      value.kind = Kind::operation;
      value.operands = list(")").operands;
      check_function(value.word, value.operands.size());
    }
    return value;
  }

  std::vector<Expression> tokens_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
};

void collect_variables(const Expression& expression, std::vector<std::string>& names) {
  if (expression.kind == Kind::variable) {
    names.push_back(expression.word);
  }
  for (const Expression& operand : expression.operands) {
    collect_variables(operand, names);
  }
}

}  // namespace

Expression parse_expression(std::string_view source, Dialect dialect) {
  try {
    return Parser(Scanner(source, dialect).all()).whole();
  } catch (const Error& error) {
    throw Error("cannot read " + quote(source) + ": " + error.what() +
                (dialect == Dialect::when ? "; put text that is not one word in quotes" : ""));
  }
}

std::vector<std::string> variables_in(const Expression& expression) {
  std::vector<std::string> names;
  collect_variables(expression, names);
  return names;
}

std::optional<double> read_number(std::string_view text) {
  double number = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  return error == std::errc() && stop == end && std::isfinite(number) ? std::optional(number)
                                                                      : std::nullopt;
}

}  // namespace jobq::workflow
