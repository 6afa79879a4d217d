/* horovodrun passes the whole environment on by itself. */
#include "trainrun/launchers/launchers.h"

#include "trainrun/base/number.h"

bool launcher_horovodrun(const struct job *job, struct engine_command *command, struct error *error)
{
    (void)error;
    WORDS_ADD(&command->words, "horovodrun", "-np", number_format_int(job->world_size));
    /* Never a host file: its parser knows no comments or blank lines. */
    if (job->hosts.count)
        WORDS_ADD(&command->words, "-H", launcher_host_list(job->hosts));
    words_extend(&command->words, job->extra);
    return true;
}
