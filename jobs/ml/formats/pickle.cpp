#include "jobs/ml/formats/pickle.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/bytes.hpp"

namespace jobq::ml {
namespace {

using Kind = PickleValue::Kind;
using Items = std::vector<const PickleValue*>;

constexpr std::size_t max_values = 2'000'000;
constexpr std::size_t max_name_bytes = 200;
constexpr std::ptrdiff_t max_arguments = 8;

/// Named as in Python's pickletools.
enum class Op : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96,
};

void require(bool holds) {
  if (!holds) {
    throw Error("its pickle is damaged; save or copy it again");
  }
}

}  // namespace

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes) : pickle_(&pickle), rest_(bytes) {}

  const PickleValue* run() {
    for (auto op = static_cast<Op>(number(1)); op != Op::stop; op = static_cast<Op>(number(1))) {
      execute(op);
    }
    return pop();
  }

 private:
  // clang-format off
  void execute(Op op) {
    switch (op) {
      case Op::proto:            take(1); break;
      case Op::frame:            take(8); break;
      case Op::mark:             marks_.push_back(stack_.size()); break;
      case Op::none:             push({}); break;
      case Op::binfloat:         take(8); push({}); break;
      case Op::binbytes:         take(number(4)); push({}); break;
      case Op::short_binbytes:   take(number(1)); push({}); break;
      case Op::bytearray8:       take(number(8)); push({}); break;
      case Op::newfalse:         push_integer(0); break;
      case Op::newtrue:          push_integer(1); break;
      case Op::binint1:          push_integer(static_cast<std::int64_t>(number(1))); break;
      case Op::binint2:          push_integer(static_cast<std::int64_t>(number(2))); break;
      case Op::binint:           push_signed(take(4)); break;
      case Op::long1:            push_signed(take(number(1))); break;
      case Op::binunicode:       push({.kind = Kind::text, .text = take(number(4))}); break;
      case Op::short_binstring:
      case Op::short_binunicode: push({.kind = Kind::text, .text = take(number(1))}); break;
      case Op::empty_dict:       push({.kind = Kind::dict}); break;
      case Op::empty_list:
      case Op::empty_set:
      case Op::empty_tuple:      push_sequence({}); break;
      case Op::tuple1:           push_sequence(pop_last(1)); break;
      case Op::tuple2:           push_sequence(pop_last(2)); break;
      case Op::tuple3:           push_sequence(pop_last(3)); break;
      case Op::frozenset:
      case Op::tuple:            push_sequence(pop_to_mark()); break;
      case Op::append:           extend(Kind::sequence, pop_last(1)); break;
      case Op::additems:
      case Op::appends:          extend(Kind::sequence, pop_to_mark()); break;
      case Op::setitem:          extend(Kind::dict, pop_last(2)); break;
      case Op::setitems:         extend(Kind::dict, pop_to_mark()); break;
      case Op::binput:           remember(number(1)); break;
      case Op::long_binput:      remember(number(4)); break;
      case Op::memoize:          remember(memo_.size()); break;
      case Op::binget:           recall(number(1)); break;
      case Op::long_binget:      recall(number(4)); break;
      case Op::global:           read_global(); break;
      case Op::stack_global:     pop_global(); break;
      case Op::newobj:
      case Op::reduce:           describe_call(); break;
      case Op::build:            pop(); break;  // Attributes, such as a state dict's _metadata.
      case Op::binpersid:        push({.kind = Kind::persistent, .items = pop_arguments()}); break;
      default:
        throw Error("its pickle has the unsupported opcode ", static_cast<int>(op),
                    "; save it with torch.save(model.state_dict(), path)");
    }
  }
  // clang-format on

  std::string_view take(std::uint64_t count) {
    require(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t number(std::size_t bytes) { return little_endian(take(bytes)); }

  void push(PickleValue value) {
    if (pickle_->values_.size() == max_values) {
      throw Error("its pickle holds more than the limit of ", max_values, " values");
    }
    stack_.push_back(&pickle_->values_.emplace_back(std::move(value)));
  }

  void push_integer(std::int64_t value) { push({.kind = Kind::integer, .number = value}); }
  void push_sequence(Items items) { push({.kind = Kind::sequence, .items = std::move(items)}); }

  void push_signed(std::string_view bytes) {
    if (bytes.size() > 8) {
      push({});
      return;
    }
    std::string extended(bytes);
    const bool negative = !bytes.empty() && static_cast<unsigned char>(bytes.back()) >= 0x80;
    extended.resize(8, negative ? '\xFF' : '\0');
    push_integer(static_cast<std::int64_t>(little_endian(extended)));
  }

  PickleValue* top() {
    require(!stack_.empty());
    return stack_.back();
  }

  const PickleValue* pop() { return pop_last(1).front(); }

  Items pop_last(std::size_t count) {
    require(count <= stack_.size());
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_last(count);
  }

  /// Only the first few: copying a long tuple for each of many calls would take quadratic space.
  Items pop_arguments() {
    const Items& all = pop()->items;
    return {all.begin(), all.begin() + std::min(std::ssize(all), max_arguments)};
  }

  void extend(Kind kind, const Items& items) {
    require(kind != Kind::dict || items.size() % 2 == 0);
    if (top()->kind != Kind::call) {  // The contents of unknown classes are of no use.
      require(top()->kind == kind);
      top()->items.insert(top()->items.end(), items.begin(), items.end());
    }
  }

  void remember(std::uint64_t key) {
    require(key < max_values);
    memo_[key] = top();
  }

  void recall(std::uint64_t key) {
    require(memo_.contains(key));
    stack_.push_back(memo_.at(key));
  }

  void push_global(std::string_view module, std::string_view name) {
    require(module.size() + name.size() <= max_name_bytes);
    push({.kind = Kind::global, .text = pickle_->names_.emplace_back(concat(module, '.', name))});
  }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  void read_global() {
    const std::string_view module = take_line();
    push_global(module, take_line());
  }

  void pop_global() {
    const Items parts = pop_last(2);
    push_global(parts[0]->text, parts[1]->text);
  }

  void describe_call() {
    Items arguments = pop_arguments();
    const PickleValue* callee = pop();
    require(callee->kind == Kind::global || callee->kind == Kind::call);
    if (callee->text == "collections.OrderedDict") {
      push({.kind = Kind::dict});
    } else {
      push({.kind = Kind::call, .text = callee->text, .items = std::move(arguments)});
    }
  }

  Pickle* pickle_;
  std::string_view rest_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, PickleValue*> memo_;
};

Pickle::Pickle(std::string_view bytes) {
  if (bytes.size() > max_pickle_bytes) {
    throw Error("its pickle is larger than the limit of ", max_pickle_bytes, " bytes");
  }
  root_ = Machine(*this, bytes).run();
}

}  // namespace jobq::ml
