find_package(CLI11 REQUIRED)

# bsp_embed(HEADER NAME FILE...): a generated header in which the string NAME holds the files' text.
function(bsp_embed header name)
  set(text)
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/deploy/${header} @ONLY CONTENT [[
#pragma once
namespace bsp::deploy {
inline constexpr char @name@[] = R"embedded(@text@)embedded";
}
]])
endfunction()

bsp_embed(cli/bash_script.h kBashScript cli/shells/bsp-run.bash)
bsp_embed(cli/fish_script.h kFishScript cli/shells/bsp-run.fish)
bsp_embed(cli/zsh_script.h kZshScript cli/shells/bsp-run.zsh)

add_library(bsp_launcher STATIC
  cli/values.cc launcher/admission.cc launcher/admission_rules.cc launcher/apps.cc
  launcher/job_folder.cc launcher/launch.cc launcher/reporter.cc launcher/run_client.cc
  launcher/run_commands.cc launcher/saved_checkpoint.cc launcher/store_access.cc launcher/path_rules.cc
  local/child.cc local/commands.cc
  launcher/background_writer.cc
  launcher/job_feed.cc launcher/panel.cc launcher/screen.cc launcher/skimmer.cc launcher/trial_table.cc
  local/embedded_zookeeper.cc local/fleet.cc local/local_job.cc)
target_link_libraries(bsp_launcher PUBLIC bsp_dashboard)

add_library(bsp_cluster STATIC
  cluster/attendance.cc cluster/audience.cc cluster/cluster_admission.cc cluster/cluster_commands.cc
  cluster/cluster_launch.cc cluster/environment.cc cluster/follower.cc cluster/journal.cc cluster/kit.cc cluster/mailbox.cc
  cluster/member.cc cluster/record.cc cluster/steward.cc cluster/stewardship.cc
  cluster/stewardship_orders.cc cluster/submission.cc cluster/ticket.cc cluster/tool.cc
  kubernetes/kubectl.cc kubernetes/kubernetes.cc kubernetes/manifest.cc kubernetes/obstacles.cc
  kubernetes/pod_options.cc kubernetes/watcher.cc
  yarn/backend.cc yarn/client.cc yarn/following.cc yarn/job_home.cc yarn/options.cc yarn/yarnfile.cc)
target_link_libraries(bsp_cluster PUBLIC bsp_launcher)

add_library(bsp_pool STATIC
  pool/agent.cc pool/agent_options.cc pool/census.cc pool/channel.cc pool/contacts.cc
  pool/directory.cc pool/front_desk.cc pool/job_options.cc pool/pool_launch.cc pool/slot_process.cc
  pool/slot_wait.cc pool/slot_worker.cc pool/tenant.cc)
target_link_libraries(bsp_pool PUBLIC bsp_cluster bsp_pool_proto bsp_scheduling)

add_executable(bsp-run cli/backends.cc cli/check.cc cli/command_line.cc cli/commands.cc
  cli/completion.cc cli/effective_options.cc cli/help.cc cli/job_commands.cc cli/main.cc cli/options.cc cli/process_line.cc
  cli/debug.cc cli/same_math.cc cli/search_space.cc cli/sweep_options.cc
  cli/named_job.cc cli/pool_command.cc cli/status.cc cli/store_command.cc)
target_compile_definitions(bsp-run PRIVATE BSP_VERSION="${PROJECT_VERSION}")
target_link_libraries(bsp-run PRIVATE bsp_pool CLI11::CLI11)
add_dependencies(bsp-run bsp_remote_storage bsp_web)

# Nothing here is on the path of a step, and optimising it fully would double the build's time. With
# none at all, the linker could pick its copies of inline functions for everybody.
target_compile_options(bsp_launcher PRIVATE -O1)
target_compile_options(bsp_cluster PRIVATE -O1)
target_compile_options(bsp_pool PRIVATE -O1)
target_compile_options(bsp-run PRIVATE -O1)

add_subdirectory(dashboard)
add_subdirectory(new)
add_subdirectory(package)
