/* ARMCI-MPI's extensions. */
#ifndef RMA_ARMCIX_H
#define RMA_ARMCIX_H

#include <armci.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As MPI_Comm_split() and MPI_Comm_dup(). */
RMA_ARMCI_API int ARMCIX_Group_split(ARMCI_Group *parent, int colour, int key, ARMCI_Group *made);
RMA_ARMCI_API int ARMCIX_Group_dup(ARMCI_Group *parent, ARMCI_Group *made);

/* Further sets of mutexes, each on a group. The attempt returns 0 if it has taken the mutex. */
typedef struct armci_mutexes *armcix_mutex_hdl_t;

RMA_ARMCI_API armcix_mutex_hdl_t ARMCIX_Create_mutexes_hdl(int count, ARMCI_Group *group);
RMA_ARMCI_API int ARMCIX_Destroy_mutexes_hdl(armcix_mutex_hdl_t set);
RMA_ARMCI_API void ARMCIX_Lock_hdl(armcix_mutex_hdl_t set, int mutex, int process);
RMA_ARMCI_API int ARMCIX_Trylock_hdl(armcix_mutex_hdl_t set, int mutex, int process);
RMA_ARMCI_API void ARMCIX_Unlock_hdl(armcix_mutex_hdl_t set, int mutex, int process);

/* Serves other processes, which is never needed. */
RMA_ARMCI_API void ARMCIX_Progress(void);

#ifdef __cplusplus
}
#endif

#endif
