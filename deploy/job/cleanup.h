// Removing what runs leave behind: their files, their znodes and their folders on this machine.
#pragma once

#include <string>

#include "deploy/job/backend.h"
#include "deploy/job/job_folder.h"

namespace bsp::deploy {

// Marks the work folder of a run that only a job's folder remembers, and no cluster.
inline constexpr char kLocalRunFile[] = "local";

// Once a run's processes are gone: removes the files that it no longer needs. A run that is not
// done leaves its log in the output folder, and its page if `make_page` is not null.
void remove_unneeded_files(const proto::Spec& spec, Status status, bool is_resumable,
                           runtime::ReportPage::Factory make_page);
// Removes all that a run has written, except a finished output.
void discard_files(const proto::Spec& spec);
// Removes the files of runs that none of the user's jobs can resume from beside a finished output,
// which the caller has locked.
void remove_orphaned_runs(const std::string& output);

// Removes the znodes of the folder's run from a shared ZooKeeper, or warns that it cannot.
void discard_znodes(const JobFolder& folder, const Warn& warn);
// Removes the run's znodes, files and ZooKeeper data. The caller holds the job's lock.
void discard_run(const JobFolder& folder, const Warn& warn);
// Forgets a few jobs that ended long ago. On a shared ZooKeeper that means their znodes too, so it
// takes only those of the ensemble that the caller is using.
void forget_old_jobs(const std::string& ensemble_in_use, const Warn& warn);

}  // namespace bsp::deploy
