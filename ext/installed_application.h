/* Recognises an application that is installed as a package, so that its code counts as the user's
 * (model/user_code.h). One caller at a time. */
#ifndef LF_INSTALLED_APPLICATION_H
#define LF_INSTALLED_APPLICATION_H

/* `roots` is as in lf_program. */
void lf_application_find(const char *roots);

#endif
