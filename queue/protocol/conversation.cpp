#include "queue/protocol/conversation.hpp"

#include "queue/protocol/described_model.hpp"
#include "queue/protocol/packing.hpp"

namespace jobq::protocol {

// These names travel between releases: add to them, and rename none.
BOOST_DESCRIBE_STRUCT(Hello, (),
                      (name, host, address, process, capacity, lease, home, shares_storage))
BOOST_DESCRIBE_STRUCT(MetricsEvent, (), (step, metrics, only_if_new, replaces))
BOOST_DESCRIBE_STRUCT(ProgressEvent, (), (fraction))
BOOST_DESCRIBE_STRUCT(CheckpointEvent, (), (path, step, metrics, part, keep))
BOOST_DESCRIBE_STRUCT(PartEvent, (), (number, step))
BOOST_DESCRIBE_STRUCT(ResultEvent, (), (json))
BOOST_DESCRIBE_STRUCT(NoteEvent, (), (text))
BOOST_DESCRIBE_STRUCT(ProblemEvent, (), (message))
BOOST_DESCRIBE_STRUCT(PortsEvent, (), (ports))
BOOST_DESCRIBE_STRUCT(TaskEvent, (), (offset, what, rank))
BOOST_DESCRIBE_STRUCT(RunEnd, (),
                      (outcome, exit_code, signal, error, children, at, is_gpu_fault, is_work_kept,
                       last_words, supervision))
BOOST_DESCRIBE_STRUCT(RunSetting, (), (cwd, params, git))
BOOST_DESCRIBE_STRUCT(RankStatus, (), (ready, port, stopping, idle_for))
BOOST_DESCRIBE_STRUCT(RunReport, (), (id, pid, events, end, rank_status, setting, bar, preparation))
BOOST_DESCRIBE_STRUCT(Notice, (), (kind, detail, number))
BOOST_DESCRIBE_STRUCT(GpuSample, (), (id, utilisation, memory))
BOOST_DESCRIBE_STRUCT(Sample, (), (run, age, cpu, memory, gpus))
BOOST_DESCRIBE_STRUCT(Probe, (), (id, run, kind, duration))
BOOST_DESCRIBE_STRUCT(ProbeAnswer, (), (id, text, problem))
BOOST_DESCRIBE_STRUCT(Request, (),
                      (worker, sequence, runs, notices, paused, unavailable_gpus, until_idle,
                       leaving, samples, answers, drains_if_idle, gpu_holders, data_copies))
BOOST_DESCRIBE_STRUCT(Start, (),
                      (id, name, program, cwd, upload, environment, extra_environment, needs, gpus,
                       policy, checkpoint, inputs, claimed_at, checkpoints_recorded, attachment,
                       queue_volumes, fresh_after, is_watched, data, retention))
BOOST_DESCRIBE_STRUCT(Launch, (),
                      (id, local_rank, local_ranks, node, nodes, gpus, address, master_address,
                       master_port))
BOOST_DESCRIBE_STRUCT(Stop, (), (id, stale, requeues))
BOOST_DESCRIBE_STRUCT(Peer, (), (id, process))
BOOST_DESCRIBE_STRUCT(Reply, (),
                      (starts, launches, stops, probes, peers, call_again_in, has_trash, draining,
                       idle, tasks_left, refused, gpus_wanted, suitable_gpus))

BOOST_DESCRIBE_STRUCT(Greeting, (), (protocol, version, purpose))
BOOST_DESCRIBE_STRUCT(Welcome, (), (queue_id, storage_root, pool, copy_name))
BOOST_DESCRIBE_STRUCT(Refusal, (), (reason, is_final))
BOOST_DESCRIBE_STRUCT(Joined, (), (worker))
BOOST_DESCRIBE_STRUCT(Ring, (), ())
BOOST_DESCRIBE_STRUCT(Parcel, (), (run, path))
BOOST_DESCRIBE_STRUCT(Fetch, (), (parcel, wants_hashes))
BOOST_DESCRIBE_STRUCT(Listing, (), (tree))
BOOST_DESCRIBE_STRUCT(SendMore, (), (parcel, wants, bytes))
BOOST_DESCRIBE_STRUCT(Deliver, (), (parcel, tree))
BOOST_DESCRIBE_STRUCT(Wanted, (), (wants))
BOOST_DESCRIBE_STRUCT(TakeMore, (), (parcel))
BOOST_DESCRIBE_STRUCT(Receipt, (), ())
BOOST_DESCRIBE_STRUCT(Done, (), (left_out))
BOOST_DESCRIBE_STRUCT(LogPiece, (), (run, part, offset, sync))
BOOST_DESCRIBE_STRUCT(LogSize, (), (size))
BOOST_DESCRIBE_STRUCT(Survey, (), (tasks))
BOOST_DESCRIBE_STRUCT(Standing, (),
                      (task, open_attempt, checkpoints_recorded, latest_checkpoint, has_output,
                       is_done))
BOOST_DESCRIBE_STRUCT(Standings, (), (tasks))
BOOST_DESCRIBE_STRUCT(FindData, (), (parcel))
BOOST_DESCRIBE_STRUCT(DataFound, (), (exists, landmarks))
BOOST_DESCRIBE_STRUCT(ScanData, (), (parcel, is_first))
BOOST_DESCRIBE_STRUCT(DataTotals, (), (entries, bytes, digest))
BOOST_DESCRIBE_STRUCT(DataScanned, (), (totals, listing_bytes))
BOOST_DESCRIBE_STRUCT(SendListing, (), (parcel, offset, bytes))
BOOST_DESCRIBE_STRUCT(SendData, (), (parcel, entries, offset, bytes, accepts_growth))
BOOST_DESCRIBE_STRUCT(DataSent, (), (changed))
BOOST_DESCRIBE_STRUCT(ForgetData, (), (parcel))

std::string pack_message(const Message& message) {
  return packing::pack(message);
}

Message unpack_message(std::string_view bytes) {
  try {
    return packing::unpack<Message>(bytes);
  } catch (const std::exception&) {
    throw PipeError("the connection carried a message that this jobq cannot read");
  }
}

}  // namespace jobq::protocol
