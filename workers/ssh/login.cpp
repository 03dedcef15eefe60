#include "workers/ssh/login.hpp"

#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/errors.hpp"
#include "base/sh_word.hpp"
#include "base/text.hpp"
#include "workers/ssh/key_text.hpp"
#include "workers/ssh/openssh.hpp"

namespace jobq::ssh {
namespace {

struct Identity {
  fs::path path;
  KeyFile content;
  bool is_in_agent = false;
};

KeyFile read_key_file(const fs::path& path) {
  return read_key_text(::access(path.c_str(), R_OK) == 0 ? read_file(path).value_or("") : "");
}

std::vector<Identity> read_identities(const Settings& settings) {
  std::vector<Identity> identities;
  for (const fs::path& path : settings.identities) {
    KeyFile content = read_key_file(path);
    if (content.public_key.empty()) {
      content.public_key = read_key_file(path.string() + ".pub").public_key;
    }
    if (content.is_private || !content.public_key.empty()) {
      identities.push_back({.path = path, .content = content});
    }
  }
  return identities;
}

/// With certificates and security keys, libssh2 fails in several ways where `ssh` does not.
bool is_special_key(std::string_view key) {
  const std::string type = type_of_key(key);
  return type.starts_with("sk-") || type.find("-cert-") != std::string::npos;
}

class Login {
 public:
  Login(Session& session, const Settings& settings)
      : session_(session), settings_(settings), identities_(read_identities(settings)) {
    has_more_for_openssh_ =
        !settings.certificates.empty() ||
        std::ranges::any_of(identities_, [&](const Identity& each) {
          return is_special_key(each.content.public_key) || !certificates_of(each).empty();
        });
  }

  void run() {
    if (!needs_key() || try_agent() ||
        std::ranges::any_of(identities_, [&](const Identity& each) { return try_file(each); })) {
      return;
    }
    if (!refused_.empty()) {
      remarks_.insert(remarks_.begin(), "it did not accept " + join(refused_, ", "));
    } else if (remarks_.empty()) {
      remarks_.emplace_back("found no key to offer");
    }
    fail(join(remarks_, "; ") + "; make '" + settings_.by_hand +
         "' work without a prompt, with ssh-copy-id or ssh-add");
  }

 private:
  /// Keys that were plainly refused are not offered again by `ssh`: hosts count failed logins.
  [[noreturn]] void fail(const std::string& why) const {
    const std::string message =
        "cannot log in to " + settings_.name + " as " + settings_.user + ": " + why;
    if (has_more_for_openssh_) {
      throw NeedsOpenssh(message);
    }
    throw UserError(message);
  }

  /// The ways in that the host offers now. Empty if it has hung up, or has let us in.
  std::vector<std::string> ask_for_methods() {
    const char* text = nullptr;
    session_.finish([&] {
      text = libssh2_userauth_list(session_.get(), settings_.user.c_str(), user_size());
      return text ? 0 : libssh2_session_last_errno(session_.get());
    });
    std::vector<std::string> methods = nonempty_parts(text ? text : "", ',');
    has_more_for_openssh_ |=
        std::ranges::find_first_of(methods, settings_.other_methods) != methods.end();
    return methods;
  }

  void require_key_among(const std::vector<std::string>& methods, const std::string& lead) const {
    if (std::ranges::find(methods, "publickey") == methods.end()) {
      fail(lead + quote(join(methods, ",")) +
           ", and jobq cannot answer a prompt; give the host a ControlPath in ~/.ssh/config, and "
           "open a connection for jobq to share with '" +
           settings_.by_hand + " -MNf'");
    }
  }

  /// False if the host has let us in already, as one that knows its callers by their network may.
  bool needs_key() {
    const std::vector<std::string> methods = ask_for_methods();
    if (libssh2_userauth_authenticated(session_.get()) != 0) {
      return false;
    }
    if (methods.empty()) {
      fail(session_.last_error());
    }
    require_key_among(methods, "it takes no key, only ");
    return true;
  }

  bool try_agent() {
    if (settings_.agent.empty()) {
      return false;
    }
    const std::unique_ptr<LIBSSH2_AGENT, void (*)(LIBSSH2_AGENT*)> agent(
        libssh2_agent_init(session_.get()), libssh2_agent_free);
    libssh2_agent_set_identity_path(agent.get(), settings_.agent.c_str());
    if (libssh2_agent_connect(agent.get()) != 0 ||
        libssh2_agent_list_identities(agent.get()) != 0) {
      remarks_.push_back("no agent answers at " + settings_.agent);
      return false;
    }
    return std::ranges::any_of(keys_to_offer(agent.get()), [&](libssh2_agent_publickey* key) {
      has_more_for_openssh_ |= is_special_key(bytes_of(key));
      return offer("the agent's key " + fingerprint(bytes_of(key)), [&] {
        return libssh2_agent_userauth(agent.get(), settings_.user.c_str(), key);
      });
    });
  }

  /// Those that the configuration names come first: a host allows only a few tries.
  std::vector<libssh2_agent_publickey*> keys_to_offer(LIBSSH2_AGENT* agent) {
    std::vector<libssh2_agent_publickey*> named;
    std::vector<libssh2_agent_publickey*> others;
    for (libssh2_agent_publickey* key = nullptr;
         libssh2_agent_get_identity(agent, &key, key) == 0;) {
      const auto identity = std::ranges::find_if(identities_, [&](const Identity& each) {
        return each.content.public_key == bytes_of(key);
      });
      if (identity != identities_.end()) {
        identity->is_in_agent = true;
        named.push_back(key);
      } else if (!settings_.identities_only || is_named_certificate(bytes_of(key))) {
        others.push_back(key);
      }
    }
    named.insert(named.end(), others.begin(), others.end());
    return named;
  }

  [[nodiscard]] bool is_named_certificate(std::string_view key) const {
    return std::ranges::any_of(identities_, [&](const Identity& identity) {
      return std::ranges::any_of(certificates_of(identity), [&](const fs::path& certificate) {
        return read_key_file(certificate).public_key == key;
      });
    });
  }

  [[nodiscard]] std::vector<fs::path> certificates_of(const Identity& identity) const {
    std::vector<fs::path> files = settings_.certificates;
    files.emplace_back(identity.path.string() + "-cert.pub");
    std::erase_if(files, [](const fs::path& file) { return ::access(file.c_str(), R_OK) != 0; });
    return files;
  }

  bool try_file(const Identity& identity) {
    const std::string path = identity.path.string();
    if (const std::string obstacle = obstacle_to(identity); !obstacle.empty()) {
      if (!identity.is_in_agent) {
        remarks_.push_back(path + obstacle);
      }
      return false;
    }
    const auto offer_as = [&](const char* certificate) {
      return offer(certificate ? certificate : path, [&] {
        return libssh2_userauth_publickey_fromfile_ex(session_.get(), settings_.user.c_str(),
                                                      user_size(), certificate, path.c_str(), "");
      });
    };
    return (!identity.is_in_agent && offer_as(nullptr)) ||
           std::ranges::any_of(certificates_of(identity),
                               [&](const fs::path& file) { return offer_as(file.c_str()); });
  }

  static std::string obstacle_to(const Identity& identity) {
    if (!identity.content.is_private) {
      return " has no private key, and the agent does not hold it";
    }
    if (identity.content.is_encrypted) {
      return " has a passphrase, so it must be in the agent: run 'ssh-add " +
             sh_word(identity.path.string()) + "'";
    }
    if (type_of_key(identity.content.public_key).starts_with("sk-")) {
      return " is on a security key, which libssh2 cannot use";
    }
    return "";
  }

  bool offer(const std::string& name, const std::function<int()>& call) {
    const int result = session_.finish(call);
    if (result == 0) {
      return true;
    }
    if (result == LIBSSH2_ERROR_FILE) {
      remarks_.push_back("libssh2 cannot read the key in " + name);
    } else {
      refused_.push_back(name);
    }
    if (result == LIBSSH2_ERROR_AUTHENTICATION_FAILED && !session_.has_ended()) {
      return false;
    }
    // The host has hung up, or wants a second factor, or libssh2 could not sign.
    const std::vector<std::string> methods =
        session_.has_ended() ? std::vector<std::string>() : ask_for_methods();
    if (methods.empty()) {
      fail("it hung up after being offered " + join(refused_, ", ") +
           "; name the right key with IdentityFile and IdentitiesOnly in ~/.ssh/config");
    }
    require_key_among(methods, "it accepted " + name + " but also wants ");
    has_more_for_openssh_ = true;
    return false;
  }

  static std::string_view bytes_of(const libssh2_agent_publickey* key) {
    return {reinterpret_cast<const char*>(key->blob), key->blob_len};
  }

  [[nodiscard]] unsigned user_size() const { return static_cast<unsigned>(settings_.user.size()); }

  Session& session_;
  const Settings& settings_;
  std::vector<Identity> identities_;
  std::vector<std::string> refused_;
  std::vector<std::string> remarks_;
  bool has_more_for_openssh_ = false;
};

}  // namespace

void log_in(Session& session, const Settings& settings) {
  Login(session, settings).run();
}

}  // namespace jobq::ssh
