#pragma once

// Python's pickle format. A pickle is a program for a stack machine, and may ask to call any function. This machine
// calls nothing: it only notes which call was asked for, and its user picks out those that it understands.

#include <gestalt/io/numbers.hpp>

#include <charconv>
#include <cstdint>
#include <deque>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace gestalt::pickle {

inline constexpr Index max_instructions = Index{1} << 22;

/// Values may be shared, and may contain themselves.
struct Value {
  enum class Kind {
    Opaque,      // None, floats, sets, and whatever else has no part in finding tensors
    Integer,     // `number`
    Text,        // `text`
    Sequence,    // `items`: a tuple or a list
    Dictionary,  // `entries`
    Global,      // a class or function, whose `items` are its module and its name
    Call,        // an object, whose `items` are what makes it and the arguments; it may get `entries` and a `state`
    Reference,   // something stored outside the pickle, whose one item says what
  };

  Kind kind = Kind::Opaque;
  Index number = 0;
  std::string_view text{};
  std::vector<const Value*> items{};
  std::vector<std::pair<const Value*, const Value*>> entries{};
  const Value* state = nullptr;

  /// Opaque if there is no such item, so that a lookup needs one check, at its end.
  const Value& operator[](std::size_t i) const {
    static const Value nothing;
    return i < items.size() ? *items[i] : nothing;
  }

  Index integer() const {
    require(kind == Kind::Integer, "is damaged: a whole number is missing");
    return number;
  }
};

/// Takes bytes off the front.
inline std::string_view take(std::string_view& bytes, std::uint64_t count) {
  require(count <= bytes.size(), "is cut short: it needs ", count, " more bytes, and has ", bytes.size());
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

template <class Number>
Number take_number(std::string_view& bytes) {
  return detail::read_number<Number>(take(bytes, sizeof(Number)).data());
}

/// Owns the values that it reads. Their texts point into the bytes, which must outlive them.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Takes one pickle, of protocol 2 to 5, off the front.
  const Value& read(std::string_view& bytes) {
    rest_ = bytes;
    stack_.clear();
    marks_.clear();
    memo_.clear();
    for (Code code = next_code(); code != Code::Stop; code = next_code()) {
      require(push_plain(code) || fill_container(code) || note_object(code) || keep_books(code),
              "is damaged: its pickle has the unknown instruction ", static_cast<int>(code));
    }
    bytes = rest_;
    return *pop();
  }

  /// Every Reference so far, also those inside objects that nobody understands.
  const std::vector<const Value*>& references() const { return references_; }

 private:
  using Kind = Value::Kind;

  // clang-format off
  /// Named as in Python's pickletools.
  enum class Code : std::uint8_t {
    Int = 'I', BinInt = 'J', BinInt1 = 'K', BinInt2 = 'M', Long1 = 0x8a, Long4 = 0x8b, BinFloat = 'G',
    None = 'N', NewTrue = 0x88, NewFalse = 0x89, Ext1 = 0x82, Ext2 = 0x83, Ext4 = 0x84, NextBuffer = 0x97,
    ShortBinString = 'U', BinString = 'T', ShortBinUnicode = 0x8c, BinUnicode = 'X', BinUnicode8 = 0x8d,
    ShortBinBytes = 'C', BinBytes = 'B', BinBytes8 = 0x8e, ByteArray8 = 0x96,
    EmptyTuple = ')', Tuple1 = 0x85, Tuple2 = 0x86, Tuple3 = 0x87, Tuple = 't',
    EmptyList = ']', Append = 'a', Appends = 'e', EmptyDict = '}', SetItem = 's', SetItems = 'u',
    EmptySet = 0x8f, AddItems = 0x90, FrozenSet = 0x91,
    Global = 'c', StackGlobal = 0x93, Reduce = 'R', NewObj = 0x81, NewObjEx = 0x92, Obj = 'o', Build = 'b',
    BinPersId = 'Q', BinPut = 'q', LongBinPut = 'r', Memoize = 0x94, BinGet = 'h', LongBinGet = 'j',
    Proto = 0x80, Frame = 0x95, ReadOnlyBuffer = 0x98, Mark = '(', Pop = '0', PopMark = '1', Dup = '2', Stop = '.',
  };
  // clang-format on

  // ---- The instructions, in four families. Each says whether the code was one of its own.

  bool push_plain(Code code) {
    switch (code) {
      case Code::Int: push_decimal(line()); break;  // Python 2 writes this for more than 32 bits
      case Code::BinInt: push_integer(number<std::int32_t>()); break;
      case Code::BinInt1: push_integer(number<std::uint8_t>()); break;
      case Code::BinInt2: push_integer(number<std::uint16_t>()); break;
      case Code::Long1: push_long(counted<std::uint8_t>()); break;
      case Code::Long4: push_long(counted<std::uint32_t>()); break;
      case Code::ShortBinString:
      case Code::ShortBinUnicode:
      case Code::ShortBinBytes: push_text(counted<std::uint8_t>()); break;
      case Code::BinString:
      case Code::BinUnicode:
      case Code::BinBytes: push_text(counted<std::uint32_t>()); break;
      case Code::BinUnicode8:
      case Code::BinBytes8:
      case Code::ByteArray8: push_text(counted<std::uint64_t>()); break;
      case Code::None:
      case Code::NewTrue:
      case Code::NewFalse:
      case Code::EmptySet:
      case Code::NextBuffer: push_opaque(0); break;
      case Code::Ext1: push_opaque(1); break;
      case Code::Ext2: push_opaque(2); break;
      case Code::Ext4: push_opaque(4); break;
      case Code::BinFloat: push_opaque(8); break;
      default: return false;
    }
    return true;
  }

  bool fill_container(Code code) {
    switch (code) {
      case Code::EmptyList:
      case Code::EmptyTuple: combine(Kind::Sequence, 0); break;
      case Code::Tuple1: combine(Kind::Sequence, 1); break;
      case Code::Tuple2: combine(Kind::Sequence, 2); break;
      case Code::Tuple3: combine(Kind::Sequence, 3); break;
      case Code::Tuple: combine(Kind::Sequence, since_mark()); break;
      case Code::FrozenSet: combine(Kind::Opaque, since_mark()); break;
      case Code::EmptyDict: combine(Kind::Dictionary, 0); break;
      case Code::Append: append(pop(1)); break;
      case Code::Appends:
      case Code::AddItems: append(pop(since_mark())); break;
      case Code::SetItem: set_entries(pop(2)); break;
      case Code::SetItems: set_entries(pop(since_mark())); break;
      default: return false;
    }
    return true;
  }

  bool note_object(Code code) {
    switch (code) {
      case Code::Global:
        push_text(line());
        push_text(line());
        [[fallthrough]];
      case Code::StackGlobal: combine(Kind::Global, 2); break;
      case Code::Reduce:
      case Code::NewObj: combine(Kind::Call, 2); break;
      case Code::NewObjEx: combine(Kind::Call, 3); break;
      case Code::Obj: combine(Kind::Opaque, since_mark()); break;
      case Code::Build: set_state(pop()); break;
      case Code::BinPersId:
        combine(Kind::Reference, 1);
        references_.push_back(top());
        break;
      default: return false;
    }
    return true;
  }

  bool keep_books(Code code) {
    switch (code) {
      case Code::Proto: require(number<std::uint8_t>() <= 5, "needs a pickle of protocol 2 to 5"); break;
      case Code::Frame: take(rest_, 8); break;
      case Code::ReadOnlyBuffer: break;
      case Code::Mark: marks_.push_back(stack_.size()); break;
      case Code::Pop: pop(); break;
      case Code::PopMark: pop(since_mark()); break;
      case Code::Dup: stack_.push_back(top()); break;
      case Code::BinPut: remember(number<std::uint8_t>()); break;
      case Code::LongBinPut: remember(number<std::uint32_t>()); break;
      case Code::Memoize: remember(memo_.size()); break;
      case Code::BinGet: recall(number<std::uint8_t>()); break;
      case Code::LongBinGet: recall(number<std::uint32_t>()); break;
      default: return false;
    }
    return true;
  }

  // ---- Reading

  Code next_code() {
    require(++instructions_ <= max_instructions, "has a pickle past the limit of ", max_instructions, " instructions");
    return number<Code>();
  }

  template <class Number>
  Number number() {
    return take_number<Number>(rest_);
  }

  /// Bytes that follow their own count.
  template <class Count>
  std::string_view counted() {
    return take(rest_, number<Count>());
  }

  std::string_view line() {
    const std::string_view content = take(rest_, std::min(rest_.find('\n'), rest_.size()));
    take(rest_, 1);
    return content;
  }

  // ---- The stack

  void push(Value value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_integer(Index integer) { push({.kind = Kind::Integer, .number = integer}); }
  void push_text(std::string_view words) { push({.kind = Kind::Text, .text = words}); }

  void push_opaque(std::size_t skipped_bytes) {
    take(rest_, skipped_bytes);
    push({});
  }

  void push_decimal(std::string_view digits) {
    Index integer = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), integer).ec != std::errc()) return push({});
    push_integer(integer);
  }

  /// Two's complement, with the lowest byte first.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(Index)) return push({});
    std::array<char, sizeof(Index)> extended{};
    if (!bytes.empty() && (bytes.back() & 0x80) != 0) extended.fill('\xff');
    std::copy(bytes.begin(), bytes.end(), extended.begin());
    push_integer(std::bit_cast<Index>(extended));
  }

  void require_depth(std::size_t count) const {
    require(count <= stack_.size() - (marks_.empty() ? 0 : marks_.back()), "is damaged: its pickle runs out of values");
  }

  Value* top() const {
    require_depth(1);
    return stack_.back();
  }

  std::vector<const Value*> pop(std::size_t count) {
    require_depth(count);
    std::vector<const Value*> popped(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  const Value* pop() { return pop(1)[0]; }

  /// Removes the last mark, and counts the values above it.
  std::size_t since_mark() {
    require(!marks_.empty(), "is damaged: its pickle ends a list that it never began");
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void combine(Kind kind, std::size_t count) { push({.kind = kind, .items = pop(count)}); }

  void append(const std::vector<const Value*>& items) {
    if (top()->kind == Kind::Sequence) top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void set_entries(const std::vector<const Value*>& keys_and_values) {
    require(keys_and_values.size() % 2 == 0, "is damaged: its pickle has a key without a value");
    for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
      top()->entries.emplace_back(keys_and_values[i], keys_and_values[i + 1]);
    }
  }

  void set_state(const Value* state) { top()->state = state; }

  void remember(std::size_t place) { memo_[place] = top(); }

  void recall(std::size_t place) {
    require(memo_.contains(place), "is damaged: its pickle refers to a value that it never made");
    stack_.push_back(memo_[place]);
  }

  std::deque<Value> values_;  // side by side and not inside each other, so that freeing them does not recurse
  std::vector<const Value*> references_;
  Index instructions_ = 0;
  std::string_view rest_;
  std::vector<Value*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::size_t, Value*> memo_;
};

}  // namespace gestalt::pickle
