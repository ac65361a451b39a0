/* flock and fcntl locks. */
#include "private.h"

void workspace_lock(fuse_req_t request, const struct fuse_file_info *file, uint64_t owner,
                    const struct flock *range, bool blocks) {
    static const struct parked_kind trying =
        WORKSPACE_CALL(struct parked, .resume = workspace_resume_plainly);
    static const struct parked_kind waiting = {sizeof(struct parked), workspace_resume_plainly,
                                               .endless = true};
    struct parked *parked =
        parked_begin(request, blocks && range->l_type != F_UNLCK ? &waiting : &trying);
    ws_lock(open_file_of(file)->file, &(struct ws_lock){*range, owner, blocks}, &parked->waiter);
}

struct test_call {
    struct parked parked;
    struct flock found;
};

static void resume_test(struct parked *parked, const struct fault *fault) {
    struct flock found = ((struct test_call *)parked)->found;
    if (fault)
        fuse_reply_err(parked_end(parked), fault->code);
    else
        fuse_reply_lock(parked_end(parked), &found);
}

void workspace_getlk(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *file,
                     struct flock *range) {
    static const struct parked_kind kind = WORKSPACE_CALL(struct test_call, .resume = resume_test);
    struct test_call *call = parked_begin(request, &kind);
    ws_test_lock(open_file_of(file)->file, &(struct ws_lock){*range, file->lock_owner, false},
                 &call->found, &call->parked.waiter);
}
