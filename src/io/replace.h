/* Replacing a file so that its name always holds a whole version, the old one or the new. */
#ifndef GT_IO_REPLACE_H
#define GT_IO_REPLACE_H

#include "io/stream.h"

/* Opens a draft beside the file, or beside what it links to. Abandoning the stream removes the
 * draft. A device or a pipe cannot be replaced, and is written to directly. */
gt_status gt_replace_begin(gt_context *ctx, gt_stream *s, const char *name);

/* A name by which other code can open the draft and write to it, until the stream is closed. */
void gt_replace_draft_name(const gt_stream *s, char *out, size_t room);

/* Syncs the draft to disk, closes it and renames it to the target. Refuses if any write failed. */
gt_status gt_replace_commit(gt_context *ctx, gt_stream *s);

#endif
