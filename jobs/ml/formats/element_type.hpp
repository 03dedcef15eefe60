#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace jobq::ml {

enum class ElementKind { f64, f32, f16, bf16, i64, i32, i16, i8, u8, boolean };

struct ElementType {
  ElementKind kind;
  std::int64_t bytes;
  std::string_view safetensors_name;
  std::string_view storage_class;  ///< In a torch.save file.
};

inline constexpr std::array<ElementType, 10> element_types = {{
    {ElementKind::f64, 8, "F64", "torch.DoubleStorage"},
    {ElementKind::f32, 4, "F32", "torch.FloatStorage"},
    {ElementKind::f16, 2, "F16", "torch.HalfStorage"},
    {ElementKind::bf16, 2, "BF16", "torch.BFloat16Storage"},
    {ElementKind::i64, 8, "I64", "torch.LongStorage"},
    {ElementKind::i32, 4, "I32", "torch.IntStorage"},
    {ElementKind::i16, 2, "I16", "torch.ShortStorage"},
    {ElementKind::i8, 1, "I8", "torch.CharStorage"},
    {ElementKind::u8, 1, "U8", "torch.ByteStorage"},
    {ElementKind::boolean, 1, "BOOL", "torch.BoolStorage"},
}};

inline constexpr std::size_t max_tensor_rank = 64;

}  // namespace jobq::ml
