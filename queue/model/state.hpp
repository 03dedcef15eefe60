#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace jobq {

/// docs/internals/architecture.md has the diagram.
enum class TaskState : std::uint8_t {
  held,
  waiting,
  ready,
  running,
  succeeded,
  failed,
  cancelled,
  skipped
};

/// How an attempt ended.
enum class Outcome : std::uint8_t {
  succeeded,
  failed,
  timeout,
  oom,
  cancelled,
  stopped,
  lost,
  spawned
};

enum class DependencyKind : std::uint8_t { after, after_any, after_failure };

enum class WorkerState : std::uint8_t { live, draining, stopped, lost };

/// The names in the database and in all output, in the order of the enumerators. The templates
/// below find such a function in the namespace of its enum.
constexpr auto enumerator_names(TaskState) {
  return std::to_array<std::string_view>(
      {"held", "waiting", "ready", "running", "succeeded", "failed", "cancelled", "skipped"});
}

constexpr auto enumerator_names(Outcome) {
  return std::to_array<std::string_view>(
      {"succeeded", "failed", "timeout", "oom", "cancelled", "stopped", "lost", "spawned"});
}

constexpr auto enumerator_names(DependencyKind) {
  return std::to_array<std::string_view>({"after", "after-any", "after-failure"});
}

constexpr auto enumerator_names(WorkerState) {
  return std::to_array<std::string_view>({"live", "draining", "stopped", "lost"});
}

template <typename Enum>
concept NamedEnum = requires(Enum value) { enumerator_names(value); };

template <NamedEnum Enum>
inline constexpr auto names_of = enumerator_names(Enum{});

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of<Enum>.at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  for (std::size_t index = 0; index < names_of<Enum>.size(); ++index) {
    if (names_of<Enum>.at(index) == name) {
      return static_cast<Enum>(index);
    }
  }
  return std::nullopt;
}

/// An ended state changes only by `retry`.
constexpr bool has_ended(TaskState state) {
  return state >= TaskState::succeeded;
}

}  // namespace jobq
