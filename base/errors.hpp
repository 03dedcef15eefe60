#pragma once

#include <stdexcept>

namespace jobq {

/// What was asked cannot be done. The message names the cause and the next step. Programs exit 1.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request itself is wrong: a bad option, value, file or id. Programs exit 2.
class UsageError : public UserError {
 public:
  using UserError::UserError;
};

/// The database failed. The transaction was rolled back.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Another process held the write lock for longer than the caller would wait. Try again.
class BusyError : public StoreError {
 public:
  using StoreError::StoreError;
};

/// The file is not an SQLite database.
class NotADatabaseError : public StoreError {
 public:
  using StoreError::StoreError;
};

/// One row holds what jobq cannot have written. The rest of the queue can be used.
class DamagedRowError : public StoreError {
 public:
  using StoreError::StoreError;
};

/// The queue's disk is full.
class DiskFullError : public StoreError {
 public:
  using StoreError::StoreError;
};

}  // namespace jobq
