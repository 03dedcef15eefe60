#include "jobs/ml/formats/npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/bytes.hpp"
#include "jobs/ml/formats/element_type.hpp"
#include "jobs/ml/formats/text.hpp"

namespace jobq::ml {
namespace {

Error damaged_header() {
  return Error("its header is damaged; save or copy the file again");
}

/// What follows `key` in the header, which is a Python dict.
std::string_view header_entry(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) {
    throw damaged_header();
  }
  return trimmed(header.substr(colon + 1));
}

std::vector<std::int64_t> parse_tuple(std::string_view text) {
  const std::size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) {
    throw damaged_header();
  }
  std::vector<std::int64_t> sizes;
  for (text = text.substr(1, end - 1); !text.empty();) {
    const auto parsed =
        std::from_chars(text.data(), text.data() + text.size(), sizes.emplace_back());
    if (parsed.ec != std::errc{} || sizes.size() > max_tensor_rank) {
      throw damaged_header();
    }
    text.remove_prefix(static_cast<std::size_t>(parsed.ptr - text.data()));
    text.remove_prefix(std::min(text.find_first_not_of("L, "), text.size()));  // Python 2's 3L.
  }
  return sizes;
}

double from_half(std::uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1FU);
  const auto fraction = static_cast<double>(bits & 0x3FFU);
  if (exponent == 0x1F) {
    return std::numeric_limits<double>::infinity();
  }
  const double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return (bits & 0x8000U) == 0 ? size : -size;
}

}  // namespace

NpyArray::NpyArray(const SharedBytes& bytes) {
  const std::string_view view = bytes.view();
  if (view.size() < 12 || !view.starts_with("\x93NUMPY")) {
    throw Error("it is not a NumPy array; save it with numpy.savez");
  }
  const std::size_t start = view[6] == 1 ? 10 : 12;
  const std::size_t length = little_endian(view.substr(8, start - 8));
  if (length > view.size() - start) {
    throw damaged_header();
  }
  const std::string_view header = view.substr(start, length);
  read_type(header_entry(header, "descr"));
  shape_ = parse_tuple(header_entry(header, "shape"));
  const bool is_fortran = header_entry(header, "fortran_order").starts_with("True");

  std::int64_t size = width_;
  strides_.resize(shape_.size());
  for (std::size_t i = 0; i < shape_.size(); ++i) {
    const std::size_t axis = is_fortran ? i : shape_.size() - 1 - i;
    strides_[axis] = size;
    size = checked_multiply_add(size, shape_[axis]);
  }
  data_ = bytes.from(start + length);
  if (size == 0 || shape_.empty()) {
    throw Error("it holds no examples: its shape is ", shape_text(shape_));
  }
  if (size != std::ssize(data_)) {
    throw Error("its shape ", shape_text(shape_), " needs ", size, " bytes, but it has ",
                data_.size(), "; save or copy the file again");
  }
}

/// `descr` starts like '<f4'.
void NpyArray::read_type(std::string_view descr) {
  if (descr.size() < 4) {
    throw damaged_header();
  }
  kind_ = descr.starts_with('[') ? 'V' : descr[2];
  is_big_endian_ = descr[1] == '>';
  if (kind_ == 'O') {
    throw Error("it holds Python objects, and reading those could run code; ",
                "convert it with astype(float) or astype(str)");
  }
  std::from_chars(descr.data() + 3, descr.data() + descr.size(), width_);
  width_ = checked_multiply_add(width_, kind_ == 'U' ? 4 : 1);
  const bool is_number = std::string_view("biuf").find(kind_) != std::string_view::npos &&
                         width_ <= 8 && std::has_single_bit(static_cast<std::uint64_t>(width_)) &&
                         (kind_ != 'f' || width_ > 1);
  if (!is_number && !holds_text()) {
    throw Error("its type ", quote(descr.substr(1, descr.find('\'', 1) - 1)),
                " is not a plain number; convert it with astype(float)");
  }
}

void NpyArray::move_last_axis_to_second() {
  for (std::vector<std::int64_t>* axes : {&shape_, &strides_}) {
    std::rotate(axes->begin() + 1, axes->end() - 1, axes->end());
  }
}

SharedBytes NpyArray::to_bytes() const {
  if (std::ranges::is_sorted(strides_, std::greater())) {
    return data_;
  }
  std::string ordered;
  ordered.reserve(data_.size());
  std::vector<std::int64_t> index(shape_.size());
  for (std::int64_t at = 0; ordered.size() < data_.size();) {
    ordered.append(data_.data() + at, static_cast<std::size_t>(width_));
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      at += strides_[axis];
      if (++index[axis] < shape_[axis]) {
        break;
      }
      at -= strides_[axis] * shape_[axis];
      index[axis] = 0;
    }
  }
  return ordered;
}

double NpyArray::decode(std::string_view element) const {
  const std::uint64_t bits = is_big_endian_ ? big_endian(element) : little_endian(element);
  if (kind_ == 'i') {
    const std::uint64_t sign = std::uint64_t{1} << ((8 * element.size()) - 1);
    return static_cast<double>(static_cast<std::int64_t>((bits ^ sign) - sign));
  }
  if (kind_ != 'f') {
    return static_cast<double>(bits);
  }
  if (width_ == 4) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  }
  return width_ == 8 ? std::bit_cast<double>(bits) : from_half(bits);
}

std::vector<float> NpyArray::to_floats() const {
  if (holds_text()) {
    throw Error("it holds text; convert it with astype(float), or save the table as CSV");
  }
  const SharedBytes bytes = to_bytes();
  const auto width = static_cast<std::size_t>(width_);
  std::vector<float> values(bytes.size() / width);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = decode(bytes.view().substr(i * width, width));
    if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
      throw Error("the example at index ",
                  i / (values.size() / static_cast<std::size_t>(shape_[0])),
                  " has a value that is not finite in float32; replace it, or save the table as ",
                  "CSV, which may have gaps");
    }
    values[i] = static_cast<float>(value);
  }
  return values;
}

std::vector<std::string> NpyArray::to_texts() const {
  const std::string wide = is_big_endian_ ? "UTF-32BE" : "UTF-32LE";
  const SharedBytes bytes = to_bytes();
  const auto width = static_cast<std::size_t>(width_);
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    try {
      const std::string padded =
          to_utf8(std::string(bytes.view().substr(at, width)), kind_ == 'U' ? wide : "UTF-8");
      texts.push_back(padded.substr(0, padded.find('\0')));
    } catch (const Error&) {
      throw Error("the name at index ", texts.size(), " is not Unicode text; decode it first");
    }
  }
  return texts;
}

}  // namespace jobq::ml
