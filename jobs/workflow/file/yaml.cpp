#include "jobs/workflow/file/yaml.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/limits.hpp"

namespace jobq::workflow {
namespace {

const Node absent;

/// A map's own members win over merged ones, and an earlier merged one over a later.
void merge_into(std::vector<Node>& members, std::set<std::string>& keys, Node source) {
  if (source.kind == Node::Kind::null || source.kind == Node::Kind::scalar) {
    throw Error("'<<' takes a map or a list of maps, as in <<: *defaults", source.line);
  }
  for (Node& item : source.items) {
    if (source.kind == Node::Kind::list) {
      merge_into(members, keys, std::move(item));
    } else if (keys.insert(item.key).second) {
      members.push_back(std::move(item));
    }
  }
}

/// From keys and values in turn.
std::vector<Node> members_of(std::vector<Node> parts) {
  std::vector<Node> members;
  std::vector<Node> merged;
  std::set<std::string> keys;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
    const Node& key = parts[at];
    Node& value = parts[at + 1];
    if (key.kind != Node::Kind::scalar) {
      throw Error(R"(a key must be text; a value that starts with {{ needs quotes: "{{...}}")",
                  key.line);
    }
    value.key = key.text;
    value.line = key.line;
    if (key.is_plain && key.text == "<<") {
      merged.push_back(std::move(value));
    } else if (keys.insert(key.text).second) {
      members.push_back(std::move(value));
    } else {
      throw Error(quote(key.text) + " is given twice; keep one", key.line);
    }
  }
  for (Node& source : merged) {
    merge_into(members, keys, std::move(source));
  }
  return members;
}

/// For a syntax error, whose cause is often not to be seen.
const char* likely_cure(std::string_view text) {
  if (text.find("\xC2\xA0") != std::string_view::npos) {
    return "replace its no-break spaces with plain ones";
  }
  if (text.find("\n\t") != std::string_view::npos) {
    return "indent with spaces, not tabs";
  }
  return text.starts_with("```") ? "remove the lines of ```"
                                 : "check the indentation, quotes and brackets";
}

/// yaml-cpp's own tree shares what aliases name, and so cannot tell how large it is.
class Builder : public YAML::EventHandler {
 public:
  Node document;

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.line = mark.line + 1}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) {
      throw Error("this alias is inside the value that it names", mark.line + 1);
    }
    count_copy(found->second, open_.size(), mark.line + 1);
    add(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(tag, mark);
    if (value.find('\0') != std::string::npos) {
      throw Error("text cannot hold a zero byte", mark.line + 1);
    }
    add({.kind = Node::Kind::scalar, .is_plain = tag == "?", .line = mark.line + 1, .text = value},
        anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Node::Kind::list, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Node::Kind::map, mark, tag, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  static void check_tag(const std::string& tag, const YAML::Mark& mark) {
    const bool is_standard = tag.starts_with("tag:yaml.org,2002:") && !tag.ends_with(":binary");
    if (tag.size() > 1 && !is_standard) {
      throw Error("the tag " + quote(tag) + " is not supported; if it is text, put it in quotes",
                  mark.line + 1);
    }
  }

  static void check_depth(std::size_t depth, int line) {
    if (depth > limits::nesting) {
      throw Error("it nests deeper than the limit of " + std::to_string(limits::nesting), line);
    }
  }

  void count_copy(const Node& node, std::size_t depth, int line) {
    check_depth(depth, line);
    bytes_ += node.key.size() + node.text.size();
    if (++values_ > limits::values || bytes_ > limits::expanded_bytes) {
      throw Error("its aliases expand past the limit of 500,000 values or 16M; use templates",
                  line);
    }
    for (const Node& item : node.items) {
      count_copy(item, depth + 1, line);
    }
  }

  void open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag,
            YAML::anchor_t anchor) {
    check_tag(tag, mark);
    check_depth(open_.size() + 1, mark.line + 1);
    open_.emplace_back(Node{.kind = kind, .line = mark.line + 1}, anchor);
  }

  void close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    if (node.kind == Node::Kind::map) {
      node.items = members_of(std::move(node.items));
    }
    add(std::move(node), anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count_copy(node, open_.size(), node.line);
      anchored_[anchor] = node;
    }
    if (!open_.empty()) {
      open_.back().first.items.push_back(std::move(node));
    } else if (!document) {
      document = std::move(node);
    } else if (node) {
      throw Error("a second document starts here; give each workflow a file of its own", node.line);
    }
  }

  std::vector<std::pair<Node, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, Node> anchored_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

const Node& Node::operator[](std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Node::key);
  return kind != Node::Kind::map || found == items.end() ? absent : *found;
}

const Node& Node::named(std::string_view name) const {
  const auto found =
      std::ranges::find_if(items, [&](const Node& item) { return item["name"].text == name; });
  return found == items.end() ? absent : *found;
}

std::vector<std::string> Node::names() const {
  std::vector<std::string> all(items.size());
  std::ranges::transform(items, all.begin(), [](const Node& item) { return item["name"].text; });
  return all;
}

bool Node::is_true() const {
  const std::string word = lowercase(text);
  if (word == "true" || word == "yes" || word == "on") {
    return true;
  }
  if (kind == Node::Kind::null || word == "false" || word == "no" || word == "off") {
    return false;
  }
  throw Error(quote(key) + " must be true or false", line);
}

void Node::for_each(const std::function<void(const Node&)>& visit) const {
  visit(*this);
  for (const Node& item : items) {
    item.for_each(visit);
  }
}

Node read_yaml(std::string_view text) {
  if (text.size() > limits::file_bytes) {
    throw Error("it is larger than the limit of 768K; move scripts and data to files of their own");
  }
  // YAML makes every line break a line feed, and yaml-cpp knows no lone carriage return.
  std::istringstream stream(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"));
  Builder builder;
  try {
    YAML::Parser parser(stream);
    // On some faults, such as a stray comma, yaml-cpp finds empty documents without end.
    for (std::size_t documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > limits::nesting) {
        throw Error("it is not YAML: there is a stray ',' or bracket outside any list");
      }
    }
  } catch (const YAML::Exception& error) {
    throw Error("it is not YAML: " + excerpt(error.msg) + "; " + likely_cure(text),
                error.mark.line + 1);
  }
  return std::move(builder.document);
}

}  // namespace jobq::workflow
