#include "jobs/workflow/file/schema.hpp"

#include <map>
#include <sstream>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"

namespace jobq::workflow {
namespace {

// Each type's fields, as NAME (text), NAME:TYPE or NAME:[TYPE], and ! after one that is required.
// `flag` is true or false, `pairs` a map of texts, and `any` is not looked at. `no` is a field
// that we know and refuse, and `off` one that we accept only if it is false.
const std::map<std::string_view, std::string_view> types = {
    {"file", "apiVersion kind metadata:metadata spec:spec! status:any"},
    {"metadata",
     "name generateName namespace labels:pairs annotations:pairs kind version action source "
     "description deprecated uid creationTimestamp resourceVersion generation"},
    {"spec",
     "entrypoint templates:[template]! arguments:globals onExit parallelism activeDeadlineSeconds "
     "retryStrategy:retryStrategy nodeSelector:pairs volumes:[volume] volumeClaimTemplates:[claim] "
     "volumeClaimGC:volumeClaimGC labels:pairs "
     "serviceAccountName imagePullSecrets:any tolerations:any ttlStrategy:any podGC:any "
     "ttlSecondsAfterFinished podMetadata:any archiveLogs:flag podDisruptionBudget:any "
     "automountServiceAccountToken:flag hostNetwork:flag suspend:off "
     "affinity:no artifactGC:no artifactRepositoryRef:no dnsConfig:no dnsPolicy:no executor:no "
     "hooks:no hostAliases:no metrics:no podPriority:no podPriorityClassName:no podSpecPatch:no "
     "priority:no schedulerName:no securityContext:no shutdown:no synchronization:no "
     "templateDefaults:no workflowMetadata:no workflowTemplateRef:no"},
    {"volumeClaimGC", "strategy"},
    {"globals", "parameters:[global] artifacts:[argumentArtifact]"},
    {"global",
     "name! value:any default:any enum:[text] description required:flag displayName hint type "
     "options:any visibility valueFrom:no"},
    {"template",
     "name! inputs:inputs outputs:outputs container:container script:script steps:[[step]] dag:dag "
     "plugin:plugin sidecars:[sidecar] volumes:[volume] nodeSelector:pairs parallelism "
     "activeDeadlineSeconds retryStrategy:retryStrategy "
     "metadata:any annotations:any serviceAccountName tolerations:any progress "
     "automountServiceAccountToken:flag daemon:off failFast:off "
     "affinity:no archiveLocation:no containerSet:no data:no executor:no hostAliases:no http:no "
     "initContainers:no memoize:no metrics:no podSpecPatch:no priority:no priorityClassName:no "
     "resource:no schedulerName:no securityContext:no suspend:no synchronization:no timeout:no"},
    {"dag", "tasks:[task]! failFast:flag target:no"},
    {"step",
     "name! template! arguments:arguments when withItems:[any] withParam withSequence:withSequence "
     "continueOn:continueOn onExit hooks:no inline:no templateRef:no"},
    {"task", "+step dependencies:[text] depends"},
    {"withSequence", "count start end format"},
    {"continueOn", "failed:flag error:flag"},
    {"retryStrategy", "limit retryPolicy expression backoff:backoff affinity:no"},
    {"backoff", "duration factor cap maxDuration"},
    {"arguments", "parameters:[argument] artifacts:[argumentArtifact]"},
    {"argument", "name! value:any description valueFrom:no"},
    {"inputs", "parameters:[input] artifacts:[inputArtifact]"},
    {"input", "name! value:any default:any enum:[text] description valueFrom:no"},
    {"outputs", "parameters:[output] artifacts:[outputArtifact]"},
    {"output", "name! value valueFrom:valueFrom description globalName:no"},
    {"valueFrom",
     "path parameter expression default configMapKeyRef:no event:no jqFilter:no jsonPath:no "
     "supplied:no"},
    {"artifact",
     "name! optional:flag archive:archive archiveLogs:flag artifactGC:no artifactory:no azure:no "
     "fromExpression:no gcs:no globalName:no hdfs:no oss:no s3:s3"},
    {"givenArtifact", "+artifact raw:raw git:git http:http"},
    {"argumentArtifact", "+givenArtifact from subPath"},
    {"inputArtifact", "+givenArtifact path mode recurseMode:flag subPath:no"},
    {"outputArtifact", "+artifact path from subPath git:no http:no"},
    {"archive", "none:any tar:any zip:any"},
    {"raw", "data!"},
    {"git",
     "repo! revision branch singleBranch:flag depth fetch:[text] disableSubmodules:flag "
     "usernameSecret:secret passwordSecret:secret sshPrivateKeySecret:secret "
     "insecureIgnoreHostKey:flag insecureSkipTLS:flag"},
    {"http", "url! headers:[header] auth:auth"},
    {"header", "name! value!"},
    {"auth", "basicAuth:basicAuth clientCert:no oauth2:no"},
    {"basicAuth", "usernameSecret:secret passwordSecret:secret"},
    {"s3",
     "key! bucket endpoint region insecure:flag useSDKCreds:flag accessKeySecret:secret "
     "secretKeySecret:secret sessionTokenSecret:secret caSecret:no createBucketIfNotPresent:no "
     "encryptionOptions:no roleARN:no"},
    {"secret", "name! key! optional:off"},
    {"container",
     "name image command:[text] args:[text] env:[env] workingDir volumeMounts:[volumeMount] "
     "resources:resources ports:[port] imagePullPolicy terminationMessagePath "
     "terminationMessagePolicy stdin:off tty:off envFrom:no lifecycle:no livenessProbe:no "
     "readinessProbe:no securityContext:no startupProbe:no volumeDevices:no"},
    {"script", "+container source!"},
    {"sidecar", "+container name! mirrorVolumeMounts:flag"},
    {"env", "name! value valueFrom:no"},
    {"port", "containerPort! name protocol hostPort:no"},
    {"volumeMount", "name! mountPath! subPath readOnly:flag mountPropagation:no subPathExpr:no"},
    {"resources", "requests:amounts limits:amounts"},
    {"amounts", "cpu memory nvidia.com/gpu ephemeral-storage amd.com/gpu:no"},
    {"volume",
     "name! emptyDir:any hostPath:hostPath persistentVolumeClaim:persistentVolumeClaim "
     "configMap:no csi:no downwardAPI:no ephemeral:no nfs:no projected:no secret:no"},
    {"hostPath", "path! type"},
    {"persistentVolumeClaim", "claimName! readOnly:off"},
    {"claim", "metadata:claimMetadata! spec:claimSpec apiVersion kind"},
    {"claimMetadata", "name! labels:any annotations:any creationTimestamp"},
    {"claimSpec",
     "accessModes:any resources:any storageClassName dataSource:no dataSourceRef:no selector:no "
     "volumeMode:no volumeName:no"},
    {"plugin", "jobq:job!"},
    {"job",
     "job! params:map env:pairs volumes:[text] cpus memory gpus gpu-type ranks keep best grace"},
};

/// What to do in place of a field that is refused.
const std::map<std::string_view, std::string_view> ways_out = {
    {"resource", "it needs Kubernetes; use a 'container' or 'script' template"},
    {"affinity", "use 'nodeSelector'"},
    {"daemon", "use 'sidecars'"},
    {"hooks", "use 'onExit'"},
    {"timeout", "use 'activeDeadlineSeconds'"},
    {"priority", "use 'jq submit --priority'"},
    {"templateRef", "copy the template into this file"},
    {"workflowTemplateRef", "submit the WorkflowTemplate's own file"},
    {"inline", "put the template under 'templates'"},
    {"envFrom", "use 'jq submit --env'"},
    {"valueFrom", "give a 'value', or use 'jq submit --env' for a secret"},
    {"globalName", "pass it on through the 'outputs' of the templates"},
    {"gcs", "use 's3' with only a 'key', and name the store in JQ_ARTIFACT_REPOSITORY"},
};

struct Field {
  std::string type = "text";
  bool is_required = false;
};

using Fields = std::map<std::string, Field>;

Fields read_fields(std::string_view type) {
  Fields fields;
  std::istringstream words{std::string(types.at(type))};
  for (std::string word; words >> word;) {
    if (word.starts_with('+')) {
      fields = read_fields(word.substr(1));
      continue;
    }
    Field field{.is_required = word.ends_with('!')};
    word.resize(word.size() - (field.is_required ? 1 : 0));
    const std::size_t colon = word.find(':');
    if (colon != std::string::npos) {
      field.type = word.substr(colon + 1);
    }
    fields[word.substr(0, colon)] = field;
  }
  return fields;
}

class Checker {
 public:
  /// `what` names the node in messages.
  void check(const Node& node, const std::string& type, const std::string& what) {
    if (type == "any") {
      return;
    }
    if (type == "no" || type == "off" || type == "flag") {
      if (type == "no" || (node.is_true() && type == "off")) {
        refuse(node);
      }
    } else if (type == "text") {
      require(node.kind == Node::Kind::scalar || !node, node, what + " must be text or a number");
    } else if (type.starts_with('[')) {
      require(node.kind == Node::Kind::list, node,
              what + " must be a list, with a '-' before each item");
      for (const Node& item : node.items) {
        check(item, type.substr(1, type.size() - 2), "an item of " + what);
      }
    } else {
      require(node.kind == Node::Kind::map, node,
              what + " must be a map, with lines of KEY: VALUE");
      check_map(node, type, what);
    }
  }

 private:
  static void require(bool holds, const Node& node, const std::string& complaint) {
    if (!holds) {
      throw Error(complaint, node.line);
    }
  }

  [[noreturn]] static void refuse(const Node& field) {
    const auto way_out = ways_out.find(field.key);
    throw Error(
        quote(field.key) + " is not supported; " +
            std::string(way_out == ways_out.end() ? "remove it if the workflow can do without"
                                                  : way_out->second),
        field.line);
  }

  void check_map(const Node& node, const std::string& type, const std::string& what) {
    if (type == "pairs" || type == "map") {
      for (const Node& member : node.items) {
        check(member, type == "map" ? "any" : "text", quote(member.key));
      }
      return;
    }
    Fields& fields = known_[type];
    if (fields.empty()) {
      fields = read_fields(type);
    }
    for (const Node& member : node.items) {
      const auto field = fields.find(member.key);
      if (field == fields.end()) {
        refuse_unknown(member, fields, what);
      } else if (member) {
        check(member, field->second.type, quote(member.key));
      }
    }
    for (const auto& [name, field] : fields) {
      require(!field.is_required || node[name], node, what + " lacks " + quote(name));
    }
  }

  static void refuse_unknown(const Node& member, Fields fields, const std::string& what) {
    // The usual home of anchors, as in Compose files.
    if (member.key.starts_with("x-")) {
      return;
    }
    std::erase_if(fields, [](const auto& field) { return field.second.type == "no"; });
    throw Error(
        "unknown field " + quote(member.key) + " in " + what + suggest(member.key, keys_of(fields)),
        member.line);
  }

  std::map<std::string, Fields> known_;
};

}  // namespace

const Node& spec_of(const Node& document) {
  const bool is_wrapped = document["spec"] || document["metadata"] || document["apiVersion"];
  return is_wrapped ? document["spec"] : document;
}

void check_fields(const Node& document) {
  if (document.kind != Node::Kind::map) {
    throw Error("there is no workflow in it; one has an 'entrypoint' and 'templates'");
  }
  const Node& kind = document["kind"] ? document["kind"] : document["metadata"]["kind"];
  if (kind && kind.text != "Workflow" && !kind.text.ends_with("WorkflowTemplate")) {
    throw Error("the kind " + quote(kind.text) + " is not supported; submit a Workflow", kind.line);
  }
  Checker().check(document, &spec_of(document) == &document ? "spec" : "file", "the file");
}

}  // namespace jobq::workflow
